# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # cache.sh sets guest_dir
# Debian packages, downloaded and unpacked but never installed.

# ask_apt FUNCTION [ARG...]: what FUNCTION prints. apt takes seconds to answer, so the answer
# is kept until the package lists or the installed packages change.
ask_apt() {
	local key entry
	need_programs apt-get dpkg-deb
	key=$({
		stat -c '%n %s %Y' /var/lib/dpkg/status /var/lib/apt/lists/*Packages* 2>&1 || true
		declare -f "$1"
	} | digest "$@")
	entry=$(cached "answer-$key" save_answer "$@")
	cat -- "$entry/answer"
}

save_answer() {
	LC_ALL=C "$@" >answer
}

# use_private_lists ARCHITECTURE SUITE...: makes apt, in this shell, see only those packages and
# none as installed. It prefers the last suite. The lists go into the directory `apt`.
use_private_lists() {
	local mirror suite
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "the package lists name no Debian mirror; try apt-get update"
	mkdir -p apt/{lists,archives}/partial apt/empty
	for suite in "${@:2}"; do
		echo "deb [arch=$1 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$mirror $suite main"
	done >apt/sources.list
	echo '#clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;' >apt/config
	: >apt/status
	apt_options=(
		-c "$PWD/apt/config" -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none
		-o Dir::Etc::sourcelist="$PWD/apt/sources.list" -o Dir::Etc::sourceparts="$PWD/apt/empty"
		-o Dir::Etc::preferences="$PWD/apt/status" -o Dir::Etc::preferencesparts="$PWD/apt/empty"
		-o Dir::State::lists="$PWD/apt/lists" -o Dir::State::status="$PWD/apt/status"
		-o APT::Architecture="$1" -o APT::Architectures="$1"
		-o Dir::Cache="$PWD/apt" -o Dir::Cache::pkgcache=packages.bin
	)
	# shellcheck disable=SC2317 # the functions below call these two
	{
		apt-get() { command apt-get "${apt_options[@]}" "$@"; }
		apt-cache() { command apt-cache "${apt_options[@]}" "$@"; }
	}
	say "downloading the package lists of $suite for $1"
	apt-get update -qq --error-on=any -o Acquire::Retries=3 || die "the download failed"
	apt_options+=(-t "$suite")
}

# with_versions PACKAGE...: NAME=VERSION of what apt would pick for each package.
with_versions() {
	local found
	found=$(apt-cache show --no-all-versions -- "$@" |
		awk '$1 == "Package:" { name = $2 } $1 == "Version:" { print name "=" $2 }') || true
	(($(wc -w <<<"$found") == $#)) ||
		die "apt does not know all of: $*; try apt-get update"
	printf '%s\n' "$found"
}

# with_missing_dependencies PACKAGE...: as with_versions, plus what this machine lacks for them.
with_missing_dependencies() {
	{
		with_versions "$@"
		apt-get install --simulate --no-install-recommends -- "$@" |
			sed -En 's/^Inst ([^ ]+) (\[[^]]*\] )?\(([^ ]+) .*/\1=\3/p'
	} | sort -u
}

# on_empty_system PACKAGE...: NAME=VERSION of all that a system with no package needs for them.
on_empty_system() {
	apt-get install --simulate --no-install-recommends -o Dir::State::status=/dev/null \
		-o Dir::Cache::pkgcache= -- "$@" | sed -En 's/^Inst ([^ ]+) \(([^ ]+) .*/\1=\2/p' | sort
}

# with_own_dependencies PACKAGE...: as with_versions, plus their dependencies. Of the host's
# packages, only those that the guest itself needs are left out. Any other could be half of a
# program, such as Open MPI's plug-ins, which the other half would then look for in the set.
with_own_dependencies() {
	local base=('?essential' apt gcc ibverbs-providers iproute2 kmod python3 qemu-system-x86)
	{
		with_missing_dependencies "$@"
		on_empty_system "${base[@]}" "$@" | comm -23 - <(on_empty_system "${base[@]}")
	} | sort -u
}

# download NAME=VERSION...: into the current directory.
download() {
	local names=("${@%%=*}")
	((${#names[@]} <= 4)) || names=("${names[@]:0:3}" "and $(($# - 3)) more packages")
	say "downloading ${names[*]}"
	apt-get download -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" -- "$@" ||
		die "the download failed; if the package lists are old, run apt-get update"
}

# unpack NAME=VERSION...: into the current directory, with /bin, /lib and the like merged into
# /usr as they are on Debian, whose links a real directory of that name would hide in an overlay.
unpack() {
	local file folder
	download "$@"
	for file in *.deb; do
		dpkg-deb -x "$file" .
		rm -- "$file"
	done
	for folder in bin sbin lib lib64; do
		[[ -d $folder && ! -L $folder ]] || continue
		mkdir -p usr
		cp -alf -- "$folder" usr/
		rm -r -- "$folder"
	done
}

# package_set NAME: prints the directory that holds the packages listed in packages/NAME.
package_set() {
	local list=$guest_dir/packages/$1 names versions pick=with_own_dependencies
	[[ $1 =~ ^[a-z0-9][a-z0-9_-]*$ && -f $list ]] ||
		die "no package set '$1' in $guest_dir/packages"
	mapfile -t names < <(read_list "$list")
	[[ ${names[0]-} != --no-dependencies ]] || pick=with_versions names=("${names[@]:1}")
	((${#names[@]})) || die "$list names no package"
	versions=$(ask_apt "$pick" "${names[@]}")
	mapfile -t names <<<"$versions"
	cached "set-$1-$(declare -f unpack | digest "$versions")" unpack "${names[@]}"
}
