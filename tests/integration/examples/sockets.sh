#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# sockets.sh DIR: the rsocket programs and cmtime in DIR on the current fabric. guest.sh
# starts this.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/socket_pairs.sh"
shims=$1/../tests/integration/examples
raw_peer=$shims/raw_peer

attempt() {
	scenario "$@"
}

# interrupted PROGRAM: the server is killed in the middle of a trial.
interrupted() {
	local command="ours $1 -T b -S 64 -C 1 -I 2000000000"
	serve "$command" && launch client "$command -s $addr" && await_output client '^name ' &&
		stop server && ends client 1 && said client "^$1: "
}

# wrong_data PROGRAM: only the server verifies, so the client sends zeros.
wrong_data() {
	serve "ours $1 -T b -C 1 -T v" && fails "$1 -T b -C 1 -s $addr" 'disconnected|reset' &&
		ends server 1 && said server 'byte 1 of a message is 0x00 instead of 0x01'
}

# Requests of rcopy's protocol, in hexadecimal, as a little-endian host sends them.
tag=0000000000000000
# opening NAME: with the mode 06777. NAME is 8 bytes in hexadecimal.
opening() {
	request+=00011800ff8d0000$tag$1
}
writing() {
	request+=0003180000000000$tag$1
}
closing=0002100000000000$tag
kept=6b65707400000000 two=0200000000000000 huge=ffffffffffffffff

# has_files NAME...: the store holds these, and no draft.
has_files() {
	local found
	shopt -s dotglob nullglob
	found=(*)
	shopt -u dotglob nullglob
	[[ ${found[*]} == "$*" ]] || complain "the store holds: ${found[*]}"
}

has_draft() {
	compgen -G '.rcopy-*' >/dev/null
}

# Each case starts a server whose store holds one file, and a link to the directory above.
serve_store() {
	rm -rf -- ./* && echo old >kept && ln -s .. up && serve "ours rcopy ${1-}"
}

is_untouched() {
	has_files kept up && { [[ $(<kept) == old ]] || complain 'the old file changed'; }
}

broken_requests() {
	local request='' requests=()
	add() {
		requests+=("$request${1-}")
		request=
	}
	add 0701180000000000$tag
	add 0001080000000000$tag
	add 0001ffff00000000$tag
	opening 4141414141414141 && add
	writing $two && add
	opening $kept && add 0003100000000000$tag
	opening $kept && writing $huge && add 4142
	opening $kept && writing $two && add 4142
	opening 1b5b324a0a2f7800 && add
	serve_store && run peer 0 "$raw_peer" connect "$addr" "$port" "${requests[@]}" &&
		said server 'speaks version 7' && said server 'cannot be 8 bytes' &&
		said server 'cannot be 65535 bytes' && said server 'name has no end' &&
		said server 'command 3 out of turn' && said server 'command 3 cannot be 16 bytes' &&
		said server "cannot store '\?\[2J\?/x'" && is_untouched || return

	opening $kept && writing $two
	run peer 0 "$raw_peer" connect "$addr" "$port" "${request}4142$closing" || return
	[[ $(<kept) == AB && -x kept && ! -u kept && ! -g kept ]] || complain 'wrong data or mode'
}

names_outside() {
	local request name requests=()
	# ../x, up/x, up, /tmp/x and /no/x
	for name in 2e2e2f7800000000 75702f7800000000 7570000000000000 2f746d702f780000 \
		2f6e6f2f78000000; do
		request='' && opening "$name" && requests+=("$request")
	done
	serve_store && run peer 0 "$raw_peer" connect "$addr" "$port" "${requests[@]}" || return
	for name in ../x up/x up /tmp/x /no/x; do
		said server "cannot store '$name': Permission denied" || return
	done
	fails "rcopy $sample $addr" "server cannot store '$sample': Permission denied" && is_untouched
}

# stall: a client sends the start of a file, and then nothing.
stall() {
	local request=''
	opening $kept && writing $huge
	start peer "$raw_peer" stall "$addr" "$port" "${request}4142"
}

stalled_client() {
	serve_store '-w 1' && stall && ends peer 0 && said server 'silent for too long' && is_untouched
}

stopped_server() {
	serve_store && stall && await_output server '^receiving' || return
	has_draft || complain 'there is no draft' || return
	stop server && is_untouched
}

full_disk() {
	local status=0
	mkdir -p ../small && mount -t tmpfs -o size=64k small ../small || return
	serve 'ours rcopy -d ../small' && fails "rcopy $sample $addr:big" 'No space left' &&
		(cd ../small && has_files) || status=1
	stop server || status=1
	umount ../small && return "$status"
}

# copy_by SERVER_OPTIONS TARGET CLIENT_OPTIONS
copy_by() {
	serve_store "$1" && outcome client "ours rcopy $sample $2:$store/kept $3" 0 '^ 87% ' &&
		said client '^100%  300001 of 300001 bytes' && said server '^100% ' &&
		same_file kept && has_files kept up
}

# empty_file KIND
empty_file() {
	: >../empty && echo old >kept && serve "$1 rcopy" &&
		outcome client "ours rcopy ../empty $addr:kept" 0 '^copied 0 bytes' || return
	[[ -f kept && ! -s kept ]] || complain 'the copy is not empty'
}

broken_answer() {
	start server "$raw_peer" listen "$addr" "$port" 0081ffff00000000$tag &&
		await_output server '^listening' && fails "rcopy $sample $addr" 'makes no sense'
}

# The transport makes no difference to the options, so one fabric is enough.
option_scenarios() {
	scenario 'rstream with no listener' fails "rstream -s $addr" 'rconnect: Connection refused'
	scenario 'cmtime with no listener' fails "cmtime -s $addr -c 2" 'nothing listens'
	for program in rstream riostream; do
		scenario "$program when the server dies" interrupted "$program"
		scenario "$program -T verify with wrong data" wrong_data "$program"
	done
	scenario 'rcopy with broken requests' broken_requests
	scenario 'rcopy with names that lead outside' names_outside
	scenario 'rcopy with a stalled client' stalled_client
	scenario 'rcopy when the server is stopped' stopped_server
	scenario 'rcopy with a full disk' full_disk
	scenario 'rcopy with a broken answer' broken_answer
	scenario 'rcopy over IPv6' copy_by '-b ::' "[$addr6]" ''
	scenario 'rcopy with an empty file' empty_file ours
	scenario "rcopy with an empty file, to Debian's" empty_file debian
}

socket_pairs ours:debian debian:ours ours:ours
if [[ $RDMA_TEST_FABRIC == ib ]]; then
	scenario 'rcopy to a GID' copy_by "-f gid -b ${hosts[GID]}" "[${hosts[GID]}]" '-f gid'
	scenario 'riostream with messages shorter than its greeting' \
		stream_pair 'ours riostream' 'debian riostream' IPv4 '-S 9 -C 2 -I 2'
	scenario 'rstream with a resolved route, keepalives and no inline data' \
		stream_pair 'debian rstream' 'ours rstream' IPv4 '-T r -k 1 -i 0 -C 2'
	option_scenarios
fi
