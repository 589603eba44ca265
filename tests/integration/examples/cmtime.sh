#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# cmtime.sh DIR [UPSTREAM]: groups of the cmtime in DIR, on the current fabric. With UPSTREAM, which
# is the cmtime of rdma-core 65, the groups are mixed instead.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../../support/programs.sh"
addr=$RDMA_TEST_ADDR
ours=("$1/cmtime" -C "$addr")
upstream=("${2-}" -C "$addr")

# has_times NAME STEP...: a table has each step, with a total that is not 0.
has_times() {
	local step
	for step in "${@:2}"; do
		said "$1" "^$step +[0-9]+ +[1-9][0-9]*( +[0-9]+){4}\$" || return
	done
}

# all_end NAME...
all_end() {
	local name
	for name; do ends "$name" 0 || return; done
}

pair() {
	start listener "${ours[@]}" -L -c 3 "$@" && start client "${ours[@]}" -c 3 "$@" &&
		all_end client listener && said client '^3 connections with QPs' &&
		has_times client 'full connect' 'resolve route' 'create qp' 'init qp' 'cm connect' \
			disconnect 'destroy qp' && has_times listener 'rts qp attr' 'cm connect' || return
	if [[ $RDMA_TEST_FABRIC == iwarp ]]; then
		! has_said client 'without QPs' || complain 'iWARP cannot do without QPs'
	else
		said client '^3 connections without QPs' && has_times client 'rtr qp' establish
	fi
}

# Two listeners and three clients. Any of them may become the controller.
mesh() {
	local name common=(-P 5 -c 2 -n 3 -b "$addr")
	for name in listener1 listener2; do start "$name" "${ours[@]}" "${common[@]}" -L; done
	for name in client1 client2 client3; do start "$name" "${ours[@]}" "${common[@]}"; done
	all_end client{1..3} listener{1,2} || return
	for name in listener1 listener2; do said "$name" '^6 connections with QPs' || return; done
	for name in client{1..3}; do said "$name" '^4 connections with QPs' || return; done
}

two_hosts() {
	start client fabric peer "${ours[@]}" -b "$RDMA_TEST_PEER_ADDR" -c 2 &&
		await_output client '^(waiting for|listening .* as) the controller' &&
		run listener 0 "${ours[@]}" -L -B "$RDMA_TEST_NETDEV" -c 2 && ends client 0
}

# A sleep lasts at least as long as it was asked to, so the shortest one is at least 20 ms.
mimicked() {
	start listener "${ours[@]}" -L -c 2 -m 20000 -q 5000 &&
		run client 0 "${ours[@]}" -c 2 -m 20000 -q 6000 && ends listener 0 &&
		said client '^create qp .* ([2-9][0-9]{4}|[0-9]{6,})$'
}

# both_fail PATTERN 'OPTIONS' 'OPTIONS': at least one of the two instances says why.
both_fail() {
	local first second
	read -ra first <<<"$2" && read -ra second <<<"$3"
	start first "${ours[@]}" "${first[@]}" && run second 1 "${ours[@]}" "${second[@]}" &&
		ends first 1 && { has_said first "$1" || said second "$1"; }
}

unequal_groups() {
	start first "${ours[@]}" -L -c 1 && await_output first 'as the controller' &&
		run second 1 "${ours[@]}" -P 3 -c 1 && said second 'the same -P' && ends first 1
}

sockets() {
	start listener "${ours[@]}" -L -S -c 5 && run client 0 "${ours[@]}" -S -c 5 -n 2 &&
		ends listener 0 && has_times client 'full connect' 'tcp connect' close
}

lost_instance() {
	start listener "${ours[@]}" -L -c 1000 -m 100000 && start client "${ours[@]}" -c 1000 -m 100000 &&
		await_output client '^1000 connections' && stop client && ends listener 1 &&
		said listener 'has gone'
}

no_interface() {
	run cmtime 1 "${ours[@]}" -B absent0 && said cmtime "no interface named 'absent0'"
}

has_controller() {
	[[ $(ss -Hltn 'sport = :7471') ]]
}

# mixed CONTROLLER OTHER LISTENER OPTION...: the first two are `ours` or `upstream`, and the third
# is `controller` or `other`.
mixed() {
	local -n controller=$1 other=$2
	local -A role=([controller]=-r2 [other]=-r2 [$3]=-L)
	start controller "${controller[@]}" "${role[controller]}" -b "$addr" -c 3 "${@:4}" &&
		await controller has_controller &&
		run other 0 "${other[@]}" "${role[other]}" -b "$addr" -c 3 "${@:4}" && ends controller 0 &&
		has_times other 'cm connect' && has_times controller 'cm connect'
}

mixed_mesh() {
	local common=(-P 4 -c 2 -n 2 -b "$addr")
	start listener1 "${ours[@]}" "${common[@]}" -L && await listener1 has_controller &&
		start listener2 "${upstream[@]}" "${common[@]}" -L &&
		start client1 "${ours[@]}" "${common[@]}" && start client2 "${upstream[@]}" "${common[@]}" &&
		all_end client{1,2} listener{1,2}
}

if (($# > 1)); then
	check 'our listener controls their client' mixed ours upstream controller
	check 'our client controls their listener' mixed ours upstream other
	check 'their listener controls our client, with -m' mixed upstream ours controller -m 10
	check 'their client controls our listener, with -n' mixed upstream ours other -n 2
	check 'a listener and a client of each' mixed_mesh
	finish
	exit
fi

title="$RDMA_TEST_FABRIC: cmtime -C"
check "$title with two instances" pair
check "$title on two hosts" two_hosts
if [[ $RDMA_TEST_FABRIC == iwarp ]]; then
	check "$title refuses -m" both_fail 'cannot work on iWARP' '-L -m 1' '-m 1'
elif [[ $RDMA_TEST_FABRIC == ib ]]; then
	check "$title with GIDs" pair -f gid -b "$RDMA_TEST_GID"
	check "$title with five instances" mesh
	check "$title with -m and -q" mimicked
	check "$title with -S" sockets
	check "$title with no listener" both_fail 'some instances need -L' '-c 1' '-c 1'
	check "$title with unequal counts" both_fail 'the same -c' '-L -c 1' '-c 2'
	check "$title with unequal group sizes" unequal_groups
	check "$title when an instance dies" lost_instance
	check "$title with an unknown interface" no_interface
fi
