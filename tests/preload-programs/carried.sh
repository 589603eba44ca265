# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034
# Puts programs under a preload, and proves from the kernel's counters what carried their data.
source "${BASH_SOURCE[0]%/*}/../programs/proof.sh"

# Each goes before a program.
lenient=(env "LD_PRELOAD=$OUR_PRELOAD" RDMACM_LOG=info)
ours=("${lenient[@]}" RDMACM_PRELOAD_FALLBACK=none)
debian=(env "LD_PRELOAD=$library_path/rsocket/librspreload.so" "LD_LIBRARY_PATH=$library_path")

host=$RDMA_TEST_ADDR
site=$PROGRAMS_WORK/site
file=$site/file
# Each test has a port and an empty folder of its own.
port=$((7000 + 10 * $(wc -l <"$PROGRAMS_WORK/report")))
scratch=

# Far less than the file, and enough for fork mode's greetings.
most_tcp_bytes=50000

# All TCP between the guest's own addresses passes through lo.
count_tcp_bytes() {
	read -r tcp_bytes </sys/class/net/lo/statistics/tx_bytes
}

# by_rdma CONNECTIONS TEST [ARG...]: RDMA accepts at least that many, and TCP carries no data.
by_rdma() {
	local commands tcp_bytes accepts_before bytes_before
	count_commands accept && count_tcp_bytes || return
	accepts_before=$commands bytes_before=$tcp_bytes
	"${@:2}" && count_commands accept && count_tcp_bytes || return
	((commands - accepts_before >= $1)) ||
		complain "RDMA accepted $((commands - accepts_before)) connections, not $1" || return
	# Soft-iWARP itself runs on TCP.
	[[ $RDMA_TEST_FABRIC == iwarp ]] || ((tcp_bytes - bytes_before < most_tcp_bytes)) ||
		complain "TCP carried $((tcp_bytes - bytes_before)) bytes"
}

# try TITLE COMMAND...
try() {
	local title="$RDMA_TEST_FABRIC: $1"
	[[ $title =~ $SELECTION ]] || return 0
	port=$((port + 10))
	scratch=$PROGRAMS_WORK/$port
	mkdir -p "$scratch"
	check "$title" "${@:2}"
}

# is_the_file COPY...
is_the_file() {
	local copy
	for copy; do
		cmp -- "$file" "$copy" || complain "$copy differs from what was sent" || return
	done
}

is_listening_by_tcp() {
	local hex _ address state
	printf -v hex %04X "$1"
	while read -r _ address _ state _; do
		[[ $address != *:$hex || $state != 0A ]] || return 0
	done </proc/net/tcp
	return 1
}

# serve COMMAND...: starts "server", and waits until it listens by RDMA.
serve() {
	start server "$@" && await_listener server "$port"
}

# serve_by_tcp COMMAND...
serve_by_tcp() {
	start server "$@" && await server is_listening_by_tcp "$port"
}

# Goes before a program, as "${reading[@]}" FILE PROGRAM..., to give it that standard input.
# shellcheck disable=SC2016
reading=(sh -c 'exec "$@" <"$0"')
# shellcheck disable=SC2016
writing=(sh -c 'exec "$@" >"$0"')

# curl_fetches PREFIX...: the file, from the server at $port.
curl_fetches() {
	run curl 0 "$@" curl -fsS --noproxy '*' -o "$scratch/copy" "http://$host:$port/file" &&
		is_the_file "$scratch/copy"
}

# memcached_with_asyncio SERVE
memcached_with_asyncio() {
	"$1" "${ours[@]}" memcached -u nobody -l "$host" -p "$port" -t 2 &&
		run client 0 "${ours[@]}" /usr/bin/python3 "${0%/*}/memcached_client.py" "$host" "$port" "$file"
}

start_probes || exit
