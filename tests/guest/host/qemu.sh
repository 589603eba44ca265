# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154 # variables are shared with cache.sh and run
# The virtual machine.

readonly QEMU=qemu-system-x86_64

# KVM that is worth having boots the kernel in well under a second.
readonly KVM_PROBE_SECONDS=4

# Under emulation wide vectors, "fast" string moves and SMAP all cost time. This model has none
# of them, but has the SSE4.2 that some RDMA programs assume. RDRAND saves a wait for entropy.
readonly EMULATED_CPU=Nehalem,+rdrand

# Each instruction takes 1 ns, and an idle guest jumps to its next timer.
readonly INSTRUCTION_CLOCK=(-icount 'shift=0,sleep=off')

readonly KERNEL_OPTIONS=(
	console=ttyS0 loglevel=5 panic=-1
	mitigations=off cryptomgr.notests init_on_alloc=0
	# The emulator translates code again for each address at which a process maps it.
	norandmaps
	# A busy host must not look like a broken timer or a locked-up CPU.
	tsc=reliable no_timer_check nowatchdog
	# The emulator may go on running code that another CPU has just rewritten, which a booting
	# kernel does hundreds of times. So inside/session starts the other CPUs.
	maxcpus=1
	# QEMU 7.2 can leave an operand in the flags after cmpxchg16b, which the kernel's allocator
	# uses all the time. An interrupt just then crashes the guest.
	clearcpuid=cx16
)

# machine_options kvm|tcg KERNEL CONSOLE: sets the array `machine`.
machine_options() {
	local cpu=$EMULATED_CPU
	[[ $1 == tcg ]] || cpu=host
	machine=(
		-accel "$1" -cpu "$cpu" -nodefaults -no-user-config -display none -nic none -no-reboot
		-chardev "file,id=console,path=${3//,/,,}" -serial chardev:console
		-kernel "$2/image" -append "${KERNEL_OPTIONS[*]}"
	)
}

# share TAG DIR [OPTION]: adds a 9p share to `machine`.
share() {
	machine+=(
		-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}"
		-device "virtio-9p-pci,fsdev=$1,mount_tag=$1"
	)
}

# probe_kvm KERNEL: with no root file system, a kernel that boots ends in a known panic.
probe_kvm() {
	local machine
	machine_options kvm "$1" console
	timeout --foreground -s KILL "$KVM_PROBE_SECONDS" "$QEMU" "${machine[@]}" -m 512 \
		</dev/null &>log || true
	if grep -qs 'Unable to mount root' console; then
		echo kvm >accelerator
	else
		say "KVM did not boot a kernel within $KVM_PROBE_SECONDS s; using emulation"
		echo tcg >accelerator
	fi
}

# accelerator KERNEL: prints kvm or tcg. In a nested machine /dev/kvm may open and then hang or
# crawl, so KVM has to prove itself, once for each boot of the host.
accelerator() {
	local entry
	case ${RDMA_GUEST_ACCEL:-auto} in
	kvm | tcg) echo "$RDMA_GUEST_ACCEL" ;;
	auto)
		if [[ -r /dev/kvm && -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
			entry=$(cached "kvm-$(digest "${1##*/}" </proc/sys/kernel/random/boot_id)" \
				probe_kvm "$1")
			cat -- "$entry/accelerator"
		else
			echo tcg
		fi
		;;
	*) die "RDMA_GUEST_ACCEL must be auto, kvm or tcg" ;;
	esac
}
