# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# What the scenes of scripts/demo share. $1 is the build directory.
source "${BASH_SOURCE[0]%/*}/common.sh"

build=$(realpath -- "$1")
PATH=$build/examples:$PATH
log=$(mktemp) pid=
trap 'rm -f -- "$log"; [[ ! $pid ]] || kill "$pid" 2>/dev/null' EXIT

# show LABEL COMMAND...: indents the output, and leaves the routine lines out.
show() {
	"${@:2}" 2>&1 | sed -E "/^(listening on|connecting to|test complete)/d; s/^/  $1/"
}

await_listener() {
	until [[ $(<"$log") == *'listening on port'* ]]; do
		kill -0 "$1" 2>/dev/null || die "the server ended early: $(<"$log")"
		sleep 0.05
	done
}

# Reads from /proc which librdmacm the running server has mapped.
check_library() {
	library=$(grep -m1 -o '/.*/librdmacm\.so[.0-9]*$' "/proc/$1/maps")
	[[ $library -ef $build/librdmacm/librdmacm.so.1 ]] || die "$library is not the one built here"
}

# converse SERVER... -- CLIENT...
converse() {
	local server=() status=0
	while [[ $1 != -- ]]; do
		server+=("$1")
		shift
	done
	shift
	echo "\$ ${server[*]} &"
	: >"$log"
	"${server[@]}" &>>"$log" &
	pid=$!
	await_listener "$pid"
	check_library "$pid"
	echo "\$ $*"
	show 'client: ' "$@" || die 'the client failed'
	wait "$pid" || status=$?
	pid=
	show 'server: ' cat "$log"
	((status == 0)) || die 'the server failed'
}

# show_rping ADDRESS
show_rping() {
	step 'rping on a loopback address: RDMA reads and writes over a reliable connection'
	converse rping -s -a "$1" -C 2 -- rping -c -a "$1" -C 2 -v
}

# show_udaddy TRANSPORT ADDRESS
show_udaddy() {
	if [[ ${1,,} == iwarp ]]; then
		step 'udaddy is left out: iWARP has no datagrams'
	else
		step 'udaddy: unreliable datagrams'
		converse udaddy -b "$2" -- udaddy -s "$2"
	fi
}

# show_acm HOST SERVER...
show_acm() {
	local answer
	echo "\$ rdma_addrinfo $1 7471"
	answer=$(rdma_addrinfo "$1" 7471)
	# The second entry repeats the path.
	show '' sed '/^entry 2/{s/$/ [...]/;q}' <<<"$answer"
	[[ $answer == $'answered by ibacm\nentry 1: AF_IB'* ]] || die 'ibacm gave no AF_IB entry'

	step 'A connection on that sockaddr_ib, to an ordinary IP listener'
	converse "${@:2}" -- rdma_client -s "$1"
}

# show_qkey SERVER_GID CLIENT_GID
show_qkey() {
	step 'A datagram each way under a chosen qkey, which the client adopts'
	converse udaddy -f gid -b "$1" -C 1 -k 0x1badcafe -- udaddy -f gid -b "$2" -s "$1" -C 1
}

# show_end PLACE
show_end() {
	step "Done: every exchange went through $library, $1"
}
