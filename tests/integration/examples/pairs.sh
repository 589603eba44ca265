# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# Runs servers and clients: the examples in the directory $1, and Debian's on Debian's library.
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../../support/programs.sh"
examples=$1
export LC_ALL=C
addr=$RDMA_TEST_ADDR addr6=$RDMA_TEST_ADDR6 other=$RDMA_TEST_OTHER_ADDR
group=239.1.2.3
# Each connected scenario takes a new port, since iWARP's are TCP ports and linger.
port=20000

scenario() {
	((++port))
	check "$RDMA_TEST_FABRIC${setting:+ $setting}: $1" "${@:2}"
}

# launch NAME 'ours|debian|hybrid PROGRAM ARGUMENT...': a server runs on the peer if $remote is set.
# A hybrid is Debian's program on our library, which "${ours[@]}" brings in.
launch() {
	local words prefix=()
	read -ra words <<<"$2"
	[[ ${words[1]} == udaddy || ${words[1]} == mckey ]] || words+=(-p "$port")
	[[ $1 != server || -z ${remote-} ]] || prefix=(fabric peer)
	if [[ ${words[0]} == ours ]]; then
		start "$1" "${prefix[@]}" "$examples/${words[1]}" "${words[@]:2}"
	else
		# shellcheck disable=SC2154
		[[ ${words[0]} != hybrid ]] || prefix+=("${ours[@]}")
		# Only their output shows that these programs are ready.
		[[ ${words[1]} != mckey && "$1 ${words[1]}" != server*stream ]] || prefix+=(stdbuf -oL)
		LD_LIBRARY_PATH=$RDMA_TEST_DISTRO/usr/lib/x86_64-linux-gnu start "$1" \
			"${prefix[@]}" "$RDMA_TEST_DISTRO/usr/bin/${words[1]}" "${words[@]:2}"
	fi
}

# The rdma tool leaves out ids on a GID. A server waits for an event only once it listens.
awaits_event() {
	if [[ ${RDMA_SIM_FABRIC-} ]]; then
		[[ $(fabric control status) == *'listener '* ]]
	else
		grep -qs ucma_get_event /proc/[0-9]*/wchan
	fi
}

has_udp_socket() {
	local hex
	printf -v hex %04X "$port"
	[[ $(</proc/net/udp)$(</proc/net/udp6) == *":$hex "* ]]
}

# serve COMMAND: launches it as "server" and waits until it is ready.
serve() {
	launch server "$1"
	case $1 in
	*mckey*) await_output server 'joined dgid' ;;
	ours*) await_output server '^listening on port' ;;
	*stream*) await_output server '^name ' ;;
	*rcopy*) await server test -s "${logs[server]}" ;;
	*udpong*) await server has_udp_socket ;;
	*'-f gid'*) await server awaits_event ;;
	*udaddy*) await_listener server 7174 ;;
	*) await_listener server "$port" ;;
	esac || return
	# These servers print just before they listen, and on the simulator a client can get in between.
	[[ ! ${RDMA_SIM_FABRIC-} || ! $1 =~ stream|rcopy ]] || await server is_listening "$port"
}

# outcome NAME COMMAND STATUS [PATTERN]
outcome() {
	launch "$1" "$2" && ends "$1" "$3" && { (($# < 4)) || said "$1" "$4"; }
}

fails() {
	outcome client "ours $1" 1 "$2"
}

# pair SERVER CLIENT [SERVER_PATTERN CLIENT_PATTERN]: both succeed; ours must say its pattern.
pair() {
	serve "$1" && outcome client "$2" 0 && ends server 0 &&
		{ [[ $1 != ours* ]] || said server "$3"; } &&
		{ [[ $2 != ours* ]] || said client "$4"; }
}

between() {
	local passive="${1%:*} $2" active="${1#*:} $3"
	scenario "$passive${remote:+ on the peer} <- $active" pair "$passive" "$active" "${@:4}"
}

with_debian() {
	between ours:debian "$@"
	between debian:ours "$@"
}

every_way() {
	# On InfiniBand, infiniband.sh pairs ours with each other.
	[[ $RDMA_TEST_FABRIC == ib ]] || between ours:ours "$@"
	with_debian "$@"
}

# both_fail SERVER CLIENT SERVER_PATTERN CLIENT_PATTERN
both_fail() {
	serve "ours $1" && fails "$2" "$4" && ends server 1 && said server "$3"
}
