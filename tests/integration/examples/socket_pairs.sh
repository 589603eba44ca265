# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Wire compatibility: the rsocket programs and cmtime, between any two kinds that `launch` knows.
# The script that sources this sets `shims` to the build directory of the modules here.
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/pairs.sh"

port=21000
modes=(blocking nonblocking async)
declare -A hosts=([IPv4]=$addr [IPv6]=$addr6 [GID]=${RDMA_TEST_GID-})
store=$PROGRAMS_WORK/store sample=$PROGRAMS_WORK/sample
mkdir -p "$store" && cd "$store" || exit
[[ -e $sample ]] || head -c 300001 /dev/urandom >"$sample"

# Debian's programs exit with 0 after some failures, so each must show its result.
stream_pair() {
	local passive=$1 active=$2 family=$3 options=$4 host=${hosts[$3]}
	[[ $family != GID ]] || options+=' -f gid'
	serve "$passive $options -T v -b $host" || return
	# Debian's server hangs up at once. On Debian's library, a polling client takes that for a
	# failure even if it still has data to read.
	[[ $passive != hybrid* || $active != debian* ]] || options=${options/async/blocking}
	# Without the shim, one in eight of Debian's requests to a GID is rejected.
	if [[ $family == GID && $active == debian* ]]; then
		# shellcheck disable=SC2154
		local -x LD_PRELOAD="$shims/clear_ip_version.so ${LD_PRELOAD-}"
	fi
	outcome client "$active $options -T v -s $host" 0 '^custom ' &&
		ends server 0 && said server '^custom '
}

# rstream_pair SERVER CLIENT FAMILY MODE: more messages than credits, many times round the buffers.
rstream_pair() {
	stream_pair "$1 rstream" "$2 rstream" "$3" "-T $4 -B 8192 -S 101 -C 400"
}

riostream_pair() {
	stream_pair "$1 riostream" "$2 riostream" "$3" "-T $4 -B 8192 -S 20001 -C 2 -I 2"
}

# count_udp: sets `udp_sent` to the number of datagrams that kernel sockets have sent.
count_udp() {
	[[ $(</proc/net/snmp) =~ Udp:(\ [0-9]+){4} ]] && udp_sent=${BASH_REMATCH[1]} &&
		[[ $(</proc/net/snmp6) =~ Udp6OutDatagrams[[:space:]]+([0-9]+) ]] &&
		udp_sent=$((udp_sent + BASH_REMATCH[1]))
}

# Datagrams go by UDP until the peer's QP is known. If they all did, there would be twice `count`.
# Debian's client sends again after 1 ms, and after each late answer too. So every millisecond for
# which the server is held up adds a datagram to all later rounds, and `count` must stay small.
udpong_pair() {
	local before udp_sent count=100 tries=1
	# On the host, a hundred can be over before the route is resolved.
	[[ ! ${RDMA_SIM_FABRIC-} ]] || tries=20
	# A spinning server would starve Debian's client, whose time-outs are short.
	serve "$1 udpong -b ${hosts[$3]} -T ${4/nonblocking/async}" || return
	while ((tries--)); do
		count_udp && before=$udp_sent &&
			outcome client "$2 udpong -s ${hosts[$3]} -T $4 -T echo -C $count -S 900" 0 \
				'^custom +900 +[1-9]' && count_udp || return
		((udp_sent - before >= count)) || return 0
	done
	complain "$((udp_sent - before)) datagrams went by UDP"
}

# Debian's rcopy has only IPv4.
rcopy_pair() {
	rm -f copy
	serve "$1 rcopy" && outcome client "$2 rcopy $sample $addr:copy" 0 '300001 bytes in' &&
		same_file copy
}

same_file() {
	cmp -s "$sample" "$1" || complain "$1 differs from the source"
}

cmtime_pair() {
	serve "$1 cmtime -b ${hosts[$3]}" &&
		outcome client "$2 cmtime -c 4 -s ${hosts[$3]}" 0 '^destroy +: +[0-9]' &&
		said client '^connect +: +[0-9]' || return
	! has_said client 'error|fail' || complain 'a connection failed'
}

# variants PROGRAM TURN: sets `variants` to 'FAMILY MODE' words. Unless ALL_SOCKET_PAIRS is set,
# that is one of them, chosen so that the three fabrics together cover each family and mode.
variants() {
	local families=(IPv4 IPv6) ways=("${modes[@]}") family mode turn=$2
	local -A shifts=([roce]=0 [iwarp]=1 [ib]=2)
	[[ $RDMA_TEST_FABRIC != ib || $1 != *stream ]] || families+=(GID)
	[[ $1 != rcopy ]] || families=(IPv4)
	[[ $1 != rcopy && $1 != cmtime ]] || ways=('')
	turn=$((turn + shifts[$RDMA_TEST_FABRIC]))
	if [[ -z ${ALL_SOCKET_PAIRS-} ]]; then
		[[ $RDMA_TEST_FABRIC != ib || $1 != rstream ]] || families=(GID)
		families=("${families[turn % ${#families[@]}]}") ways=("${ways[turn % ${#ways[@]}]}")
	fi
	variants=()
	for family in "${families[@]}"; do
		for mode in "${ways[@]}"; do variants+=("$family $mode"); done
	done
}

# socket_pairs SERVER:CLIENT...: runs each program between each pair of kinds, by way of `attempt`.
socket_pairs() {
	local program kinds variant variants family mode turn=0
	for program in rstream riostream udpong rcopy cmtime; do
		for kinds; do
			# iWARP has no datagrams, and Debian's library has them only on InfiniBand.
			[[ $program != udpong || $RDMA_TEST_FABRIC == ib ||
				($RDMA_TEST_FABRIC == roce && $kinds != *debian*) ]] || continue
			# On a loopback address they go by UDP.
			[[ $program != udpong || $addr != 127.* ]] || continue
			variants "$program" $((turn++))
			for variant in "${variants[@]}"; do
				read -r family mode <<<"$variant"
				attempt "$program, ${kinds/:/ <- }, $family${mode:+, $mode}" \
					"${program}_pair" "${kinds%:*}" "${kinds#*:}" "$family" "$mode"
			done
		done
		((++turn))
	done
}
