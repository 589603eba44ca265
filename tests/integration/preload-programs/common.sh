# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034
# Puts programs under a preload, and proves from the kernel's counters what carried their data.
TIME_LIMIT=${TIME_LIMIT:-400}
source "${BASH_SOURCE[0]%/*}/../../support/proof.sh"

# Each goes before a program.
plain=(env)
ours=(env "LD_PRELOAD=$OUR_PRELOAD" RDMACM_LOG=info)
debian=(env "LD_PRELOAD=$library_path/rsocket/librspreload.so" "LD_LIBRARY_PATH=$library_path")

# Goes before a program, as "${reading[@]}" FILE PROGRAM..., to give it that standard input.
# shellcheck disable=SC2016
reading=(sh -c 'exec "$@" <"$0"')
# shellcheck disable=SC2016
writing=(sh -c 'exec "$@" >"$0"')

host=$RDMA_TEST_ADDR
site=$PROGRAMS_WORK/site
small=$site/small   # 600 KB: below the threshold for moving to RDMA
medium=$site/medium # 4 MB: above it
large=$site/large   # 32 times as much, which dwarfs what TCP carries until the move
half=$site/half     # half of that, which is enough for a sender of small pieces
# Each test has a port and an empty directory of its own.
port=$((7000 + 10 * $(wc -l <"$PROGRAMS_WORK/report")))
scratch=

least_rdma_percent=90
# The bytes that the current test has seen arrive.
payload=0

# tidy_logs TEST [ARG...]: a failure shows the ends of the logs, which the CM's trace would fill.
tidy_logs() {
	"$@" && return
	((${#logs[@]} == 0)) || sed -Ei '/ info: (id 0x|rdma_)/d' -- "${logs[@]}"
	return 1
}

# try TITLE COMMAND...
try() {
	local title="$RDMA_TEST_FABRIC: $1"
	[[ $title =~ $SELECTION ]] || return 0
	port=$((port + 10)) payload=0
	scratch=$PROGRAMS_WORK/$port
	mkdir -p "$scratch"
	check "$title" tidy_logs "${@:2}"
	rm -rf -- "$scratch"
}

# Sets `tcp_bytes`, headers included. TCP between the guest's own addresses passes through lo, and
# TCP with the InfiniBand peer through IPoIB. memib and Soft-RoCE's loopback use no interface.
count_tcp_bytes() {
	local counter bytes
	tcp_bytes=0
	for counter in lo/statistics/tx_bytes "$RDMA_TEST_NETDEV"/statistics/{tx,rx}_bytes; do
		read -r bytes <"/sys/class/net/$counter" || return
		tcp_bytes=$((tcp_bytes + bytes))
	done
}

# measured TEST [ARG...]: sets `accepts` to the RDMA accept commands of TEST, and `permille` to
# the share of its payload that no interface saw. Headers count against it, so it errs low.
measured() {
	local commands tcp_bytes accepts_before bytes_before
	count_commands accept && count_tcp_bytes || return
	accepts_before=$commands bytes_before=$tcp_bytes
	"$@" && count_commands accept && count_tcp_bytes || return
	((payload > 0)) || complain 'the test counted no payload' || return
	accepts=$((commands - accepts_before)) tcp_bytes=$((tcp_bytes - bytes_before))
	permille=$((tcp_bytes < payload ? 1000 * (payload - tcp_bytes) / payload : 0))
	# Soft-iWARP itself runs on TCP.
	[[ $RDMA_TEST_FABRIC != iwarp ]] || return 0
	printf '# %d.%d%% by RDMA: %d bytes of payload, %d at the interfaces\n' \
		$((permille / 10)) $((permille % 10)) "$payload" "$tcp_bytes"
}

# by_rdma TEST [ARG...]
by_rdma() {
	local accepts permille
	measured "$@" || return
	((accepts > 0)) || complain 'RDMA accepted no connection' || return
	[[ $RDMA_TEST_FABRIC == iwarp ]] || ((permille >= 10 * least_rdma_percent)) ||
		complain "less than $least_rdma_percent% went by RDMA"
}

# by_tcp TEST [ARG...]: also shows that the counters see all that TCP carries.
by_tcp() {
	local accepts permille
	measured "$@" || return
	((accepts == 0 && permille == 0)) || complain 'not everything went by TCP'
}

# add_payload FILE [TIMES]
add_payload() {
	local size
	size=$(stat -c %s -- "$1") && payload=$((payload + size * ${2-1}))
}

# arrived FILE COPY [CROSSINGS]: the copy is exact. It has crossed that many connections, or one.
arrived() {
	local difference
	difference=$(cmp -- "$1" "$2" 2>&1) || complain "$difference" || return
	add_payload "$2" "${3-1}"
}

is_listening_by_tcp() {
	local hex _ address state
	printf -v hex %04X "$1"
	while read -r _ address _ state _; do
		[[ $address != *:$hex || $state != 0A ]] || return 0
	done < <(cat /proc/net/tcp{,6})
	return 1
}

# serve COMMAND...: starts "server", and waits until it listens by TCP.
serve() {
	start server "$@" && await server is_listening_by_tcp "$port"
}

# curl_fetches FILE PREFIX...: from the server at $port.
curl_fetches() {
	run curl 0 "${@:2}" curl -fsS --noproxy '*' -o "$scratch/copy" "http://$host:$port/${1##*/}" &&
		arrived "$1" "$scratch/copy"
}

# configure_nginx [MAIN_DIRECTIVES [LISTEN_OPTIONS]]
configure_nginx() {
	local kind
	{
		echo "${1-} user nobody nogroup; pid $scratch/pid; error_log stderr notice; events {}"
		echo 'http { access_log off; sendfile on;'
		for kind in client_body proxy fastcgi uwsgi scgi; do
			echo "${kind}_temp_path $scratch/$kind;"
		done
		echo "server { listen $host:$port ${2-}; root $site; } }"
	} >"$scratch/nginx.conf"
	# A binary upgrade needs the whole path.
	nginx=(/usr/sbin/nginx -e stderr -c "$scratch/nginx.conf")
}

# are_gone PID...: a zombie counts, since nothing in the guest has to reap a daemon.
are_gone() {
	local pid state
	for pid; do
		! read -r _ _ state _ 2>/dev/null <"/proc/$pid/stat" || [[ $state == Z ]] || return
	done
}

# as_daemon TEST COMMAND...: the server detaches, writes $scratch/pid, and ends on SIGTERM.
# TEST has its process id in `daemon`, and can await "deadline", which only runs out the time limit.
as_daemon() {
	local daemon status=0
	run server 0 "${@:2}" && start deadline sleep infinity &&
		await deadline test -s "$scratch/pid" && read -r daemon <"$scratch/pid" || return
	"$1" || status=$?
	kill "$daemon" && await deadline are_gone "$daemon" && return "$status"
}

start_probes || exit
