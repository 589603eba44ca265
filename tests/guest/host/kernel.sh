# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # cache.sh sets guest_dir
# The guest's kernel and initramfs.

# pick_kernel: NAME=VERSION of the image package that the host's Debian installs by default.
pick_kernel() {
	local name
	name=$(apt-cache depends linux-image-amd64 |
		awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }') || true
	[[ $name ]] || die "the package lists hold no Debian kernel; try apt-get update"
	with_versions "$name"
}

# module_files KERNEL MODULE...: the files of the modules and their dependencies, in load order.
module_files() {
	local kernel=$1
	shift
	modprobe -C /dev/null -d "$kernel" -S "$(<"$kernel/release")" -a --show-depends "$@" |
		sed -n 's/^insmod \(.*\.ko[.a-z]*\) *$/\1/p' | awk '!seen[$0]++'
}

# extract_image BZIMAGE: the kernel's ELF file, found by the x86 boot protocol's header.
extract_image() {
	local sectors offset length decompressor=xz
	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	offset=$(((sectors + 1) * 512 + offset))
	[[ $(od -An -tx1 -j "$offset" -N2 "$1") != ' 28 b5' ]] || decompressor=zstd
	# The last four bytes are the size.
	dd if="$1" iflag=skip_bytes,count_bytes skip="$offset" count=$((length - 4)) bs=1M \
		status=none | "$decompressor" -dc
}

# Decompression is slow under emulation, so the host does it for the image and the usual modules.
unpack_kernel() {
	local release
	unpack "$1"
	ln -s usr/lib lib
	release=$(ls lib/modules)
	echo "$release" >release
	echo "${1#*=}" >version
	say "preparing Linux $release"
	(
		cd "lib/modules/$release/kernel" || exit
		rm -rf sound drivers/{gpu,media,net/wireless,staging}
		find crypto lib net/{9p,ipv4,ipv6} drivers/{infiniband,virtio} drivers/net/*.ko* \
			fs/{9p,netfs,overlayfs} -name '*.ko.xz' -exec unxz {} +
	)
	depmod -b . "$release"
	extract_image "boot/vmlinuz-$release" >image
}

# kernel default|newest: prints the directory that holds the kernel.
kernel() {
	local package
	[[ $1 == default || $1 == newest ]] || die "no kernel '$1'; choose default or newest"
	need_programs depmod modprobe xz
	if [[ $1 == newest ]]; then
		backport_kernel
		return
	fi
	package=$(ask_apt pick_kernel)
	cached "kernel-$(declare -f unpack unpack_kernel extract_image | digest "$package")" \
		unpack_kernel "$package"
}

build_initramfs() {
	local kernel=$1 busybox file number=10
	# Unpacked, since installing it would rebuild the host's own initramfs.
	unpack "$2"
	busybox=$PWD/usr/bin/busybox
	mkdir -p root/{bin,dev,modules}
	cp -- "$busybox" root/bin/busybox
	install -m 755 -- "$guest_dir/inside/init" root/init
	module_files "$kernel" virtio_pci 9pnet_virtio 9p overlay | while read -r file; do
		number=$((number + 1))
		xz -dcf -- "$file" >"root/modules/$number.ko"
	done
	(cd root && find . | "$busybox" cpio -o -H newc -R 0:0 2>/dev/null) >initramfs
	find . -mindepth 1 ! -path ./initramfs -delete
}

# initramfs KERNEL: prints the path of the initramfs for that kernel directory.
initramfs() {
	local busybox key entry
	busybox=$(ask_apt with_versions busybox-static)
	key=$(digest "${1##*/}" "$busybox" "$(declare -f build_initramfs)" <"$guest_dir/inside/init")
	entry=$(cached "initramfs-$key" build_initramfs "$1" "$busybox")
	printf '%s\n' "$entry/initramfs"
}
