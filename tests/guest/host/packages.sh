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
	local list=$guest_dir/packages/$1 names versions pick=with_missing_dependencies
	[[ $1 =~ ^[a-z0-9][a-z0-9_-]*$ && -f $list ]] ||
		die "no package set '$1' in $guest_dir/packages"
	mapfile -t names < <(read_list "$list")
	[[ ${names[0]-} != --no-dependencies ]] || pick=with_versions names=("${names[@]:1}")
	((${#names[@]})) || die "$list names no package"
	versions=$(ask_apt "$pick" "${names[@]}")
	mapfile -t names <<<"$versions"
	cached "set-$1-$(declare -f unpack | digest "$versions")" unpack "${names[@]}"
}
