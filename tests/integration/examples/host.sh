#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# host.sh DIR: what the examples in DIR do without a device.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../../support/programs.sh"
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/addrinfo.sh"
examples=$1
export LC_ALL=C

# Debian's option letters and ours, and arguments that would take each program as far as the device.
declare -A letters=(
	[rping]=scafIpvVdCSPq [udaddy]=sbfPcCStpk [ucmatose]=sbfPcCStpma [mckey]=mMsbcCSpol
	[rdma_server]=sfp [rdma_client]=sfp [rdma_xserver]=sfpc [rdma_xclient]=sfpc
	[rstream]=sbfBiICSpkT [riostream]=sbfBiICSpT [udpong]=sbBCSpT
	[cmtime]=sbfcprtBCLPnmqS [rcopy]=pbfdw
)
declare -A valid=(
	[rping]='-c -a 127.0.0.1 -I 127.0.0.1 -p 65535 -C 0 -S 65536 -vVdq'
	[udaddy]='-s 127.0.0.1 -f ip -P ipoib -p 0x111 -t 0xff -c 2 -C 0 -S 0 -w 0'
	[ucmatose]='-f ipv6 -P ib -p 1 -a 31 -m'
	[mckey]='-m 239.1.1.1 -b 127.0.0.1 -s -o -l -p 2 -d 0'
	[rdma_server]='-s ::1 -p 7000' [rdma_client]='' [rdma_xserver]='-c x' [rdma_xclient]='-c r'
	[rstream]='-s 127.0.0.1 -B 1 -i 0 -I 1 -C 1 -S all -k 1 -T verify -T b -T nonblock'
	[riostream]='-b ::1 -f ipv6 -S 1 -T a' [udpong]='-s 127.0.0.1 -S 2040 -T e'
	[cmtime]='-s 127.0.0.1 -c 1 -r 0 -t 1' [rcopy]='-b 127.0.0.1 -d / -w 0'
)

helps() {
	local i
	run help 0 "$examples/$1" --help && said help "^Usage: $1 " || return
	for ((i = 0; i < ${#letters[$1]}; i++)); do
		said help "^  (-., )?-${letters[$1]:i:1}[ ,]" || return
	done
	run help 0 "$examples/$1" -h && said help '^Usage: '
}

# refuses PATTERN PROGRAM ARGUMENT...
refuses() {
	run usage 2 "$examples/$2" "${@:3}" && said usage "$1" && said usage "Try '$2 --help'"
}

check_refusal() {
	check "${*:2} is a usage error" refuses "$@"
}

finds_no_device() {
	local arguments
	read -ra arguments <<<"${valid[$1]}"
	run lonely 1 "$examples/$1" "${arguments[@]}" &&
		said lonely "^$1: .*no usable RDMA device"
}

for program in "${!letters[@]}"; do
	check "$program --help names every option" helps "$program"
	check_refusal 'invalid option' "$program" -Z
	check_refusal 'requires an argument' "$program" -p
	check_refusal "unexpected argument 'extra'|a source and a server" "$program" extra
	if compgen -G '/sys/class/infiniband/*' >/dev/null; then
		skip "$program reports that there is no device" 'this machine has one'
	else
		check "$program reports that there is no device" finds_no_device "$program"
	fi
done

for number in '' ' 1' +1 -1 1x 1.5 0x 0x0x1 ten 4294967297 18446744073709551617; do
	check "the count '$number' is a usage error" refuses 'needs a number' rping -s -C "$number"
done
check_refusal 'from 23 to 65536' rping -s -S 22
check_refusal 'from 23 to 65536' rping -s -S 65537
check_refusal 'from 1 to 65535' rping -s -p 65536
check_refusal 'either -s or -c' rping
check_refusal 'either -s or -c' rping -s -c
check_refusal "needs the server's address" rping -c
check_refusal 'from 1 to' udaddy -c 0
check_refusal 'from 0 to 255' udaddy -t 256
check_refusal 'port space' udaddy -p 7174
check_refusal "does not take 'tcp'" udaddy -P tcp
check_refusal 'from 0 to 31' ucmatose -a 32
check_refusal 'name a group' mckey -s
check_refusal '-M needs -b' mckey -M ff12::1
check_refusal '-o needs -s' mckey -m 239.1.1.1 -o
check_refusal 'from 1 to 65535' rdma_server -p 0
check_refusal 'from 1 to 65535' rdma_client -p no-such-service
check_refusal "does not take 'u'" rdma_xclient -c u
for program in "${!letters[@]}"; do
	[[ ${letters[$program]} != *f* ]] || check_refusal "-f does not take 'lid'" "$program" -f lid
done
for qkey in '' -1 0x 0xg 1badcafe 0x100000000 4294967296; do
	check "the qkey '$qkey' is a usage error" refuses 'from 0 to 4294967295' udaddy -f gid -k "$qkey"
done
check_refusal '-k needs a GID' udaddy -k 5
check_refusal '-k needs a GID' udaddy -k 0xffffffff -f ipv6 -s ::1
check_refusal 'IPoIB port space has no GIDs' udaddy -f gid -P ipoib
check_refusal "does not take 'echo'" rstream -T echo
check_refusal "does not take 'bogus'" rstream -T bogus
check_refusal "does not take ''" rstream -T ''
check_refusal "does not take 's'" riostream -T s
check_refusal 'TCP has no GIDs' rstream -T s -f gid
check_refusal 'from 1 to' rstream -S 0
check_refusal 'from 16 to 2040' udpong -S 15
check_refusal 'from 16 to 2040' udpong -S 2041
check_refusal 'from 1 to' cmtime -c 0
check_refusal 'from 2 to' cmtime -C 127.0.0.1 -P 1
check_refusal '-L needs -C' cmtime -L
check_refusal 'either -s or -C' cmtime -C 127.0.0.1 -s 127.0.0.1
check_refusal 'either -b or -B' cmtime -b 127.0.0.1 -B lo
check_refusal 'group of 2' cmtime -C 127.0.0.1 -S -P 3
check_refusal 'it needs -b' cmtime -C 127.0.0.1 -f gid
check_refusal 'should look like' rcopy file '[::1'
check_refusal 'name is empty' rcopy file :there

# cannot_copy SOURCE PATTERN
cannot_copy() {
	run client 1 "$examples/rcopy" "$1" 127.0.0.1 && said client "$2"
}
check 'rcopy with a missing source' cannot_copy "$PROGRAMS_WORK/none" 'No such file'
check 'rcopy with a pipe for a source' cannot_copy "$PROGRAMS_WORK/silence" 'not a plain file'

# The standard series take too long under emulation, so they run here, on the kernel's sockets.
# serve_kernel PROGRAM OPTION...: sets `port` to the first that is free.
serve_kernel() {
	for ((port = 21000; port < 21020; port++)); do
		start server "$examples/$1" -T s -b 127.0.0.1 -p "$port" "${@:2}"
		! await_output server '^listening' || return 0
	done
	return 1
}

rstream_series() {
	local port distro
	distro=${RDMA_TEST_DISTRO:-$("${BASH_SOURCE[0]%/*}/../../guest/fetch" distro)} &&
		serve_kernel rstream -T f -T b -T v &&
		LD_LIBRARY_PATH=$distro/usr/lib/x86_64-linux-gnu \
			run client 0 "$distro/usr/bin/rstream" -T s -T b -T v -s 127.0.0.1 -p "$port" &&
		ends server 0 && said server '^64_lat +64 +1 +100k +12\.2m ' &&
		said server '^1m_bw +1m +100 +1 +200m ' && said client '^1m_bw '
}

udpong_count() {
	local port
	serve_kernel udpong &&
		run client 0 "$examples/udpong" -T s -s 127.0.0.1 -p "$port" -C 8 -S 128 &&
		said client '^custom +128 +8 +1 +1k ' && stop server &&
		run client 1 "$examples/udpong" -T s -s 127.0.0.1 -p "$port" && said client 'refused'
}
TIME_LIMIT=200 check "rstream's series is Debian's" rstream_series
check 'udpong counts what arrived, and notices that its server is gone' udpong_count

check_addrinfo "$examples" host
finish
