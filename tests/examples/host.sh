#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# host.sh FOLDER: what the examples in FOLDER do before they need a device.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../support/programs.sh"
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/addrinfo.sh"
examples=$1
export LC_ALL=C

# Debian's option letters and ours, and arguments that would take each program as far as the device.
declare -A letters=(
	[rping]=scafIpvVdCSPq [udaddy]=sbfPcCStpk [ucmatose]=sbfPcCStpma [mckey]=mMsbcCSpol
	[rdma_server]=sfp [rdma_client]=sfp [rdma_xserver]=sfpc [rdma_xclient]=sfpc
)
declare -A valid=(
	[rping]='-c -a 127.0.0.1 -I 127.0.0.1 -p 65535 -C 0 -S 65536 -vVdq'
	[udaddy]='-s 127.0.0.1 -f ip -P ipoib -p 0x111 -t 0xff -c 2 -C 0 -S 0 -w 0'
	[ucmatose]='-f ipv6 -P ib -p 1 -a 31 -m'
	[mckey]='-m 239.1.1.1 -b 127.0.0.1 -s -o -l -p 2 -d 0'
	[rdma_server]='-s ::1 -p 7000' [rdma_client]='' [rdma_xserver]='-c x' [rdma_xclient]='-c r'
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
	check_refusal "unexpected argument 'extra'" "$program" extra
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
	[[ $program == mckey ]] || check_refusal "-f does not take 'lid'" "$program" -f lid
done
for qkey in '' -1 0x 0xg 1badcafe 0x100000000 4294967296; do
	check "the qkey '$qkey' is a usage error" refuses 'from 0 to 4294967295' udaddy -f gid -k "$qkey"
done
check_refusal '-k needs a GID' udaddy -k 5
check_refusal '-k needs a GID' udaddy -k 0xffffffff -f ipv6 -s ::1
check_refusal 'IPoIB port space has no GIDs' udaddy -f gid -P ipoib

check_addrinfo "$examples" host
finish
