#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# scenarios.sh DIR: the examples in DIR on the current fabric, with each other and with
# Debian's programs on Debian's library. guest.sh starts this and finishes the report.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/pairs.sh"
shims=$1/../tests/integration/examples
# A documentation address to which the guest has no route.
nowhere=2001:db8:ff::1

# burst CLIENTS ROUNDS: so many clients at once, so many times, after one that fails.
burst() {
	local round i
	serve 'ours rping -s -P -S 100' && fails "rping -c -a $addr -S 101" . &&
		await_output server 'outside 1 to 100' || return
	for ((round = 0; round < $2; round++)); do
		for ((i = 0; i < $1; i++)); do launch "client$i" "ours rping -c -a $addr -C 3 -V"; done
		for ((i = 0; i < $1; i++)); do ends "client$i" 0 || return; done
	done
	outcome client "debian rping -c -a $addr -C 3 -V" 0 || return
	is_running server || complain 'the server ended' || return
	await server has_only_the_listener
}

has_only_the_listener() {
	! rdma resource show cm_id | grep -qv 'state LISTEN'
}

server_dies() {
	serve 'ours rping -s' && launch client "ours rping -c -a $addr -v" &&
		await_output client 'ping data' && stop server && ends client 1 &&
		said client '^rping: '
}

device_removal() {
	local status=0
	serve "ours rping -s -P -a $other" && launch client "ours rping -c -a $other -v" &&
		await_output client 'ping data' && fabric remove-device || return
	ends client 1 && said client '^rping: ' && ends server 1 &&
		said server 'device was removed' || status=1
	fabric add-device && return "$status"
}

# The client makes one of two connections, and leaves.
partial_connect() {
	serve 'ours ucmatose -c 2' && outcome client "ours rdma_xclient -s $addr" 0 &&
		ends server 1 && said server 'the peer disconnected'
}

connected_pairs() {
	local data='ping data: rdma-ping-2: CDEFG'
	every_way 'rping -s -v -C 3' "rping -c -a $addr -C 3 -vV" "^server $data" "^$data"
	local large="-a $addr6 -S 65535 -C 3 -v" debian_q=-q
	# Debian's client calls rdma_establish() after -q, which iWARP refuses.
	[[ $RDMA_TEST_FABRIC != iwarp ]] || debian_q=
	between ours:debian "rping -s -q $large" "rping -c $debian_q -V $large" "^server $data" ''
	between debian:ours "rping -s -q $large" "rping -c -q -I $addr6 -V $large" '' "^$data"
	# ucmatose's server sends first, which iWARP forbids, so there it sends nothing.
	if [[ $RDMA_TEST_FABRIC == iwarp ]]; then
		every_way 'ucmatose -c 3 -S 0 -m' "ucmatose -s $addr -c 3 -S 0 -m -t 32" \
			^disconnected ^disconnected
	else
		every_way 'ucmatose -c 3 -C 5 -S 5000 -m' "ucmatose -s $addr -c 3 -C 5 -S 5000 -m -t 32" \
			'^received 15 messages' '^sent 15 messages'
	fi
	every_way rdma_server "rdma_client -s $addr" 'echoed 16 bytes' 'answer of 16 bytes'
	every_way rdma_xserver "rdma_xclient -s $addr -c r" 'received 16 bytes' 'sent 16 bytes'
}

# Only the simulator's devices have XRC.
xrc_scenarios() {
	if [[ ${RDMA_SIM_FABRIC-} ]]; then
		between ours:ours 'rdma_xserver -c x' "rdma_xclient -s $addr -c x" 'received 16 bytes' \
			'sent 16 bytes'
	else
		scenario 'rdma_xserver without XRC' fails 'rdma_xserver -c x' 'no RDMA device supports XRC'
		scenario 'rdma_xclient without XRC' fails "rdma_xclient -s $addr -c x" \
			'no RDMA device supports XRC'
	fi
}

connected_scenarios() {
	local turned_away='REJECTED|refused|disconnected'
	# Soft-iWARP reports -EINVAL when the listener closes between the MPA request and its reply.
	[[ $RDMA_TEST_FABRIC != iwarp ]] || turned_away+='|CONNECT_ERROR, status -22'
	connected_pairs
	scenario 'rping with no listener' fails "rping -c -a $addr" "$refused"
	scenario 'rdma_client with no listener' fails "rdma_client -s $addr" "$refused"
	scenario 'rping when the server dies' server_dies
	scenario 'ucmatose with more connections than the server takes' \
		both_fail ucmatose "ucmatose -s $addr -c 2" '^ucmatose: ' "$turned_away"
	scenario 'persistent rping under a burst' burst 8 1
	scenario 'rping when the device is removed' device_removal
}

# The transport makes no difference to the options, so one fabric is enough.
option_scenarios() {
	between ours:ours "rping -s -d -a $other" "rping -c -d -a $other -S 65536 -C 1 -V" \
		'client offers 65536 bytes' 'event RDMA_CM_EVENT_ESTABLISHED'
	with_debian 'ucmatose -b :: -P ib -a 16' "ucmatose -s $addr6 -b $addr6 -f ipv6 -P ib -a 16" \
		'^received 10 messages' '^sent 10 messages'
	between ours:ours 'ucmatose -c 2 -S 0' "ucmatose -s $addr -c 2 -S 0" ^disconnected ^disconnected
	between ours:ours 'rdma_server -s ::' "rdma_client -s $addr6" 'echoed 16' 'answer of 16'

	scenario 'rping with no route' fails "rping -c -a $nowhere" 'rdma_resolve_addr: '
	scenario 'rdma_xclient with no route' fails "rdma_xclient -s $nowhere" 'rdma_create_ep: '
	scenario 'ucmatose with a bad address' fails 'ucmatose -f ip -s localhost' 'cannot resolve'
	scenario 'ucmatose with too many messages' fails "ucmatose -s $addr -C 99999999" 'do not fit'
	scenario 'rping with fewer pings than the server expects' too_few_pings
	scenario 'rping with data before ESTABLISHED' early_data
	scenario 'rping -V when the data does not come back' missing_data
	scenario 'ucmatose when a client leaves before the rest have come' partial_connect
	scenario 'rdma_client when no answer comes' no_answer
}

# The client confirms the connection only as it hangs up.
early_data() {
	serve 'ours rping -s -d -v' &&
		LD_PRELOAD="$shims/late_establish.so ${LD_PRELOAD-}" \
			outcome client "ours rping -c -q -a $addr -C 1 -V" 0 &&
		ends server 0 || return
	[[ $(<"${logs[server]}") == *'ping data'*ESTABLISHED* ]] || complain 'ESTABLISHED came first'
}

# This server's messages pass for rping's answers, but it writes nothing.
missing_data() {
	serve 'ours ucmatose -C 2 -S 16' && fails "rping -c -a $addr -C 1 -V" 'different data'
}

too_few_pings() {
	serve 'ours rping -s -C 3' && outcome client "ours rping -c -a $addr -C 2" 0 &&
		ends server 1 && said server 'after 2 of 3 pings'
}

no_answer() {
	serve 'ours rdma_xserver' && fails "rdma_client -s $addr" 'ended before a message came' &&
		ends server 0
}

# The server waits for a message that never comes, so it answers none.
lost_datagram() {
	serve 'ours udaddy -C 3' && fails "udaddy -s $addr -C 2 -w 1" 'received only 0 of 2'
}

datagram_pairs() {
	every_way 'udaddy -c 2 -C 5 -S 1024' "udaddy -s $addr -c 2 -C 5 -S 1024 -t 32" \
		'^sent 10 messages' '^received 10 messages'
	with_debian "udaddy -b $addr6 -P udp" "udaddy -s $addr6 -b $addr6 -f ipv6 -p 0x111" \
		'^sent 10 messages' '^received 10 messages'
	between ours:ours "mckey -m $group -b $addr" "mckey -m $group -b $addr -s -o -c 2 -d 0" \
		'^received 10 messages' '^sent 20 messages'
	between debian:ours "mckey -m $group -b $addr" "mckey -m $group -b $addr -s -d 0" \
		'' '^sent 10 messages'
	# Debian's sender exits without waiting for its sends, so only some of them get out.
	between ours:debian "mckey -m $group -b $addr -C 1" "mckey -m $group -b $addr -s -C 500" \
		'^received 1 messages' ''
}

datagram_scenarios() {
	datagram_pairs
	scenario 'udaddy with no listener' fails "udaddy -s $addr" 'nothing listens'
	scenario 'udaddy with a lost datagram' lost_datagram
	scenario 'udaddy client above the MTU' fails "udaddy -s $addr -S 4097" 'exceeds the MTU'
	scenario 'udaddy server above the MTU' \
		both_fail 'udaddy -S 4097' "udaddy -s $addr" 'exceeds the MTU' 'refused'
	scenario 'mckey with no sender' fails "mckey -m $group -b $addr -w 1" 'received only 0 of 10'
	scenario 'mckey above the MTU' fails "mckey -m $group -b $addr -s -S 4097" 'exceeds the MTU'
}

if [[ $RDMA_TEST_FABRIC == iwarp ]]; then
	refused='Connection (refused|reset)'
	connected_scenarios
elif [[ $RDMA_TEST_FABRIC == ib ]]; then
	# Failures look as they do on RoCE, which has the same connection protocol.
	datagram_pairs
	connected_pairs
	xrc_scenarios
else
	refused='nothing listens on that port'
	datagram_scenarios
	option_scenarios
	xrc_scenarios
	connected_scenarios
fi
if [[ ${RPING_CLIENTS-} =~ ^[1-9][0-9]*$ ]]; then
	TIME_LIMIT=$((60 + 2 * RPING_CLIENTS))
	scenario "persistent rping with $RPING_CLIENTS clients" burst 50 $(((RPING_CLIENTS + 49) / 50))
fi
