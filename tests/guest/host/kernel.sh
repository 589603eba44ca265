# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # cache.sh sets guest_dir
# The guest's kernel and initramfs.

# pick_kernel default|newest: NAME=VERSION of the image package.
pick_kernel() {
	local name
	case $1 in
	default)
		name=$(apt-cache depends linux-image-amd64 |
			awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }') || true
		;;
	newest)
		# The flavours (cloud, rt) put a word in front of "amd64".
		name=$(apt-cache pkgnames linux-image- |
			grep -E '^linux-image-[0-9]+\.[0-9]+\.[0-9]+.*[0-9]-amd64$' |
			sort -V | tail -n 1) || true
		;;
	esac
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

# Decompression is slow under emulation, so the host does it once for the usual modules.
unpack_kernel() {
	local release
	unpack "$1"
	ln -s usr/lib lib
	release=$(ls lib/modules)
	echo "$release" >release
	say "preparing Linux $release"
	(
		cd "lib/modules/$release/kernel" || exit
		rm -rf sound drivers/{gpu,media,net/wireless,staging}
		find crypto lib net/{9p,ipv4,ipv6} drivers/{infiniband,virtio} drivers/net/*.ko* \
			fs/{9p,netfs,overlayfs} -name '*.ko.xz' -exec unxz {} +
	)
	depmod -b . "$release"
	ln -s "boot/vmlinuz-$release" image
}

# kernel default|newest: prints the folder that holds the kernel.
kernel() {
	local package
	[[ $1 == default || $1 == newest ]] || die "no kernel '$1'; choose default or newest"
	need_programs depmod xz
	package=$(ask_apt pick_kernel "$1")
	cached "kernel-$(declare -f unpack unpack_kernel | digest "$package")" \
		unpack_kernel "$package"
}

build_initramfs() {
	local kernel=$1 busybox=$2 file number=10
	! ldd "$busybox" &>/dev/null || die "$busybox is not static; install busybox-static"
	mkdir -p root/{bin,dev,modules}
	cp -- "$busybox" root/bin/busybox
	install -m 755 -- "$guest_dir/inside/init" root/init
	module_files "$kernel" virtio_pci 9pnet_virtio 9p overlay | while read -r file; do
		number=$((number + 1))
		xz -dcf -- "$file" >"root/modules/$number.ko"
	done
	(cd root && find . | "$busybox" cpio -o -H newc -R 0:0) >initramfs
	rm -r root
}

# initramfs KERNEL: prints the path of the initramfs for that kernel folder.
initramfs() {
	local busybox key entry
	need_programs busybox modprobe
	busybox=$(command -v busybox)
	key=$(digest "$1" "$(declare -f build_initramfs)" <"$guest_dir/inside/init")
	entry=$(cached "initramfs-$key" build_initramfs "$1" "$busybox")
	printf '%s\n' "$entry/initramfs"
}
