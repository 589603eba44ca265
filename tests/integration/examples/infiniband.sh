#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# infiniband.sh DIR: what the examples in DIR do only on InfiniBand. guest.sh starts this.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/pairs.sh"
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/addrinfo.sh"
near=$RDMA_TEST_GID far=$RDMA_TEST_OTHER_GID peer=$RDMA_TEST_PEER_ADDR
# From the first device to the second.
passive="-f gid -b $far" active="-f gid -b $near -s $far"
sent='^sent 10 messages' received='^received 10 messages'

gid_scenarios() {
	between ours:ours "rping -s -f gid -a $far -q -v -C 1" \
		"rping -c -f gid -I $near -a $far -q -C 1 -vV" 'ping data' 'ping data'
	with_debian "ucmatose $passive" "ucmatose $active" "$received" "$sent"
	with_debian "udaddy $passive" "udaddy $active" "$sent" "$received"
	between ours:ours 'rdma_server -f gid' 'rdma_client -f gid' "^request from GID $near\$" \
		'^connected to GID ::1$'
	between ours:ours "rdma_xserver -f gid -s $far" "rdma_xclient -f gid -s $far" \
		'received 16 bytes' "^connected to GID $far\$"
	between ours:debian "rdma_server -f gid -s $near" "rdma_client -s $addr" \
		"^request from GID $near, IP address $addr\$" ''
	scenario 'rping with an IP address for a GID' fails "rping -c -f gid -a $addr" 'not a GID'
	scenario 'udaddy warns of the wildcard GID' wildcard_warning
}

wildcard_warning() {
	serve 'ours udaddy -f gid' && said server 'warning: .* only if -b'
}

# mismatch SERVER CLIENT PATTERN
mismatch() {
	serve "ours udaddy $1" && fails "udaddy $2" "qkey mismatch: .*$3"
}

# Debian's client cannot adopt a qkey, so its failure shows that the qkey is on the wire.
debian_is_refused() {
	serve "ours udaddy $passive -k 7" && launch client "debian udaddy $active" &&
		await_output client RDMA_CM_EVENT_ADDR_ERROR
}

qkey_scenarios() {
	between ours:ours "udaddy $passive -c 2 -k 0x1badcafe" "udaddy $active -c 2" \
		'^using qkey 0x1badcafe' '^using qkey 0x1badcafe'
	between ours:ours "udaddy $passive -k 4294967295" "udaddy $active -k 0xFFFFFFFF" \
		'^using qkey 0xffffffff' '^using qkey 0xffffffff'
	between ours:ours "udaddy $passive -k 0" "udaddy $active -k 0x01234567" \
		'^using qkey 0x01234567' '^using qkey 0x01234567'
	scenario 'udaddy expecting another qkey' \
		mismatch "$passive -k 7" "$active -k 8" 'not the expected 0x00000008'
	scenario 'udaddy on IP, and a server with a qkey' \
		mismatch "-f gid -b $near -k 7" "-s $addr" 'names it by GID'
	scenario "Debian's udaddy, and a server with a qkey" debian_is_refused
}

# The receiver asks for a group, and the sender joins the one that it got.
assigned_group() {
	serve "ours mckey -M 0 -b $other" || return
	[[ $(<"${logs[server]}") =~ dgid:\ (ff[0-9a-f:]+) ]] || complain 'no multicast GID' || return
	outcome client "ours mckey -M ${BASH_REMATCH[1]} -b $addr -s -d 0" 0 "$sent" &&
		ends server 0 && said server "$received"
}

multicast_scenarios() {
	local mgid=ff12:a01b:ffff::1234
	between debian:ours "mckey -M $mgid -b $other" "mckey -M $mgid -b $addr -s -d 0" \
		'' "^joined dgid: $mgid "
	scenario 'mckey with an assigned GID' assigned_group
	between debian:ours "mckey -m $group -b $other -p 2" "mckey -m $group -b $addr -p 2 -s -d 0" \
		'' '^joined dgid: ff12:401b:'
	with_debian 'udaddy -p 2' "udaddy -s $addr -p 2" "$sent" "$received"
	scenario 'mckey -l on a device that cannot block loopback' \
		fails "mckey -m $group -b $addr -l" 'cannot block multicast loopback'
}

# Each client's lookup starts with an AF_IB entry, which only the two endpoint clients use.
ibacm_scenarios() {
	local setting='with ibacm' remote=yes through="^connected to GID $RDMA_TEST_PEER_GID\$"
	between ours:ours 'rping -s -v -C 1' "rping -c -a $peer -C 1 -vV" 'ping data' 'ping data'
	between ours:ours ucmatose "ucmatose -s $peer" "$received" "$sent"
	between ours:ours udaddy "udaddy -s $peer" "$sent" "$received"
	between ours:ours 'rdma_xserver -s ::' "rdma_xclient -s $RDMA_TEST_PEER_ADDR6" \
		"^request from $addr6\$" "$through"
	between ours:debian rdma_server "rdma_client -s $peer" "^request from $addr\$" ''
	remote=
	between debian:ours rdma_server "rdma_client -s $addr" '' "^connected to GID $near\$"
}

gid_scenarios
qkey_scenarios
multicast_scenarios
check_addrinfo "$examples" ib
fabric peer fabric acm start && fabric acm start || exit
check_addrinfo "$examples" ibacm
ibacm_scenarios
fabric acm stop && fabric peer fabric acm stop
