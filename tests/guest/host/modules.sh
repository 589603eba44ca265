# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # cache.sh sets guest_dir
# Kernel modules that Debian does not build: one for each directory in ../modules. A directory holds
# a Kbuild file, and either the sources or a file kernel-source naming a directory of Debian's
# kernel. Files named *.patch are applied to those sources.

# header_packages RELEASE VERSION: what it takes to build a module, without the image.
header_packages() {
	local names
	mapfile -t names < <(apt-cache depends "linux-headers-$1=$2" |
		awk '$1 == "Depends:" && $2 ~ /^linux-(headers|kbuild)-/ { print $2 }')
	((${#names[@]})) || die "the package lists hold no headers for Linux $1"
	with_versions "linux-headers-$1" "${names[@]}"
}

# kernel_headers KERNEL: prints the directory that holds them.
kernel_headers() {
	local versions packages
	if [[ -d $1/headers ]]; then
		printf '%s\n' "$1/headers"
		return
	fi
	versions=$(ask_apt header_packages "$(<"$1/release")" "$(<"$1/version")")
	mapfile -t packages <<<"$versions"
	cached "headers-$(declare -f unpack | digest "$versions")" unpack "${packages[@]}"
}

# unpack_source NAME=VERSION DIR
unpack_source() {
	download "$1"
	say "unpacking $2"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/${1%=*}.tar.xz" | xz -dc -T0 |
		tar -x --no-same-owner --transform "s,^${1%=*}/$2,.," "${1%=*}/$2"
	rm ./*.deb
}

# kernel_source KERNEL DIR: prints the path of a copy of that directory of the kernel's source.
kernel_source() {
	local package
	package=linux-source-$(cut -d. -f1,2 "$1/release")=$(<"$1/version")
	cached "source-$(declare -f unpack_source | digest "$package" "$2")" \
		unpack_source "$package" "$2"
}

# Kbuild cannot cope with spaces or commas in a path, so it works on copies in a plain one.
build_module() {
	local kernel=$1 module=$2 release headers source fix plain=/tmp
	need_programs gcc make patch
	release=$(<"$kernel/release")
	headers=$(kernel_headers "$kernel")
	[[ ! ${TMPDIR-} =~ ^/[[:alnum:]/._-]+$ ]] || plain=$TMPDIR
	scratch=$(mktemp -d -p "$plain" rdma-cm-module.XXXXXX)
	trap 'rm -rf -- "$scratch"' EXIT
	mkdir "$scratch/usr"
	cp -a -- "$headers/usr/src" "$scratch/usr/"
	# A backport's headers come with their compiler.
	ln -s -- "$headers"/usr/{bin,lib,libexec} "$scratch/usr/"
	sed -i "s,/usr/src/,$scratch&,g" "$scratch/usr/src/linux-headers-$release/Makefile"
	cp -r -- "$module" "$scratch/module"
	if [[ -f $module/kernel-source ]]; then
		source=$(kernel_source "$kernel" "$(read_list "$module/kernel-source")")
		cp -r -- "$source/." "$scratch/module/"
	fi
	for fix in "$module"/*.patch; do
		# A later kernel may have its own fix. If not, the test for that bug fails.
		[[ ! -f $fix ]] || patch -sf -F0 -p1 -d "$scratch/module" <"$fix" ||
			say "${fix##*/} does not fit Linux $release"
	done
	say "building ${module##*/} for Linux $release"
	# A clean environment: Kbuild would obey the caller's MAKEFLAGS, ARCH and so on.
	env -i PATH="$scratch/usr/bin:$PATH" make -s -j "$(nproc)" \
		-C "$scratch/usr/src/linux-headers-$release" \
		M="$scratch/module" CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0 modules ||
		die "cannot build ${module##*/}"
	cp -- "$scratch"/module/*.ko .
}

# combine_modules KERNEL BUILT...
combine_modules() {
	local kernel=$1 release built
	shift
	release=$(<"$kernel/release")
	cp -al -- "$kernel/lib/" lib
	mkdir "lib/modules/$release/extra"
	for built; do
		cp -- "$built"/*.ko "lib/modules/$release/extra/"
	done
	depmod -b . "$release"
}

# module_tree KERNEL: prints the guest's /lib/modules/RELEASE, with Debian's modules and ours.
module_tree() {
	local kernel=$1 module key entry built=()
	for module in "$guest_dir"/modules/*; do
		key=$(cd -- "$module" && find . -type f -exec sha256sum {} + | LC_ALL=C sort |
			digest "${kernel##*/}" "$(declare -f build_module)")
		built+=("$(cached "module-${module##*/}-$key" build_module "$kernel" "$module")")
	done
	key=$(declare -f combine_modules | digest "${built[@]##*/}")
	entry=$(cached "modules-$key" combine_modules "$kernel" "${built[@]}")
	printf '%s\n' "$entry/lib/modules/$(<"$kernel/release")"
}
