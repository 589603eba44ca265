# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # cache.sh sets guest_dir and cache
# The newest kernel, which comes from the backports of a later Debian release than the host's.
# Debian withdraws a backport soon after the next one. So the package lists are never kept: all that
# belongs to one version is downloaded right after the lists, and no later step asks apt for it.

readonly BACKPORT_RELEASE=trixie

# pick_backport: NAME=VERSION of the newest image package whose headers and source are there too.
# The signed image reaches the mirror later than those.
pick_backport() {
	local release image
	# The flavours (cloud, rt) put a word in front of "amd64".
	for release in $(apt-cache pkgnames linux-image- |
		sed -En 's/^linux-image-([0-9]+\.[0-9]+\.[0-9]+.*[0-9]-amd64)$/\1/p' | sort -rV); do
		image=$(with_versions "linux-image-$release")
		if is_offered "linux-headers-$release" "${image#*=}" &&
			is_offered "linux-source-$(cut -d. -f1,2 <<<"$release")" "${image#*=}"; then
			echo "$image"
			return
		fi
	done
	die "$BACKPORT_RELEASE-backports has no kernel with its headers and source"
}

# is_offered NAME VERSION
is_offered() {
	[[ $(apt-cache madison "$1") == *" $2 "* ]]
}

# wrap_programs DIR...: makes the programs there, unpacked below the current directory, run on the
# libc that was unpacked with them. The host's is too old.
wrap_programs() {
	local program root
	find "$@" -type f -executable ! -name '*.so*' -print0 | while read -rd '' program; do
		[[ $(od -An -tx1 -N4 "$program") == ' 7f 45 4c 46' ]] || continue
		root=$(realpath --relative-to="${program%/*}" .)
		mv -- "$program" "$program.elf"
		cat >"$program" <<-END
			#!/bin/sh
			self=\$(realpath -- "\$0")
			lib=\${self%/*}/$root/usr/lib/x86_64-linux-gnu
			exec "\$lib/ld-linux-x86-64.so.2" --library-path "\$lib" --argv0 "\$0" "\$self.elf" "\$@"
		END
		chmod +x -- "$program"
	done
}

# unpack_backport IMAGE=VERSION: as unpack_kernel, plus the headers and their compiler in `headers`.
unpack_backport() {
	local release=${1%=*} versions packages
	release=${release#linux-image-}
	mkdir headers
	(
		cd headers || exit
		versions=$(with_missing_dependencies "linux-headers-$release")
		mapfile -t packages <<<"$versions"
		unpack "${packages[@]}"
		rm -rf usr/share usr/lib/x86_64-linux-gnu/{gconv,lib*san.so*} usr/libexec/gcc/*/*/lto1
		wrap_programs usr/bin usr/libexec usr/lib/linux-kbuild-*
	)
	unpack "linux-"{base,binary}"-$release=${1#*=}"
	mkdir -p boot
	[[ -e boot/vmlinuz-$release ]] || mv "usr/lib/modules/$release/vmlinuz" "boot/vmlinuz-$release"
	unpack_kernel "linux-modules-$release=${1#*=}"
}

backport_recipe() {
	declare -f unpack unpack_kernel extract_image unpack_backport wrap_programs
}

# fetch_backport: fills the cache, and writes the name of the kernel's entry to the file `name`.
fetch_backport() {
	local image entry list
	use_private_lists amd64 "$BACKPORT_RELEASE"{,-backports}
	image=$(pick_backport)
	entry=$(cached "kernel-$(backport_recipe | digest "$image")" unpack_backport "$image")
	for list in "$guest_dir"/modules/*/kernel-source; do
		kernel_source "$entry" "$(read_list "$list")" >/dev/null
	done
	echo "${entry##*/}" >name
	rm -r apt
}

# backport_kernel: prints its directory. As for the default kernel, it takes an `apt-get update` on
# the host to bring a later version.
backport_kernel() {
	local key entry
	need_programs apt-get dpkg-deb zstd
	key=$({
		stat -c '%n %s %Y' /var/lib/apt/lists/*Packages* 2>&1 || true
		backport_recipe
		declare -f pick_backport unpack_source
		cat -- "$guest_dir"/modules/*/kernel-source
	} | digest "$BACKPORT_RELEASE")
	entry=$(cached "backport-$key" fetch_backport)
	printf '%s\n' "$cache/$(<"$entry/name")"
}
