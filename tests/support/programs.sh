# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# For tests that run whole programs: TAP reports, time limits, and waits on real conditions.
#
#	source programs.sh
#	echo_test() {
#		start server my-server && await_listener server 7471 &&
#			run client 0 my-client && ends server 0 && said client 'hello'
#	}
#	check 'the server echoes' echo_test
#	finish
#
# Each started program has a name, and its output is kept under that name until the check ends.
# A script started by another one, as with `fabric run`, adds to the same report; only the
# outermost calls finish.

# Seconds that one program may take. Reached only when something is wrong.
: "${TIME_LIMIT:=60}"

if [[ -z ${PROGRAMS_WORK-} ]]; then
	PROGRAMS_WORK=$(mktemp -d) || exit
	export PROGRAMS_WORK
	trap 'rm -rf -- "$PROGRAMS_WORK"' EXIT
	: >"$PROGRAMS_WORK/report"
	mkfifo "$PROGRAMS_WORK/silence"
fi
declare -A running=() logs=() command_lines=()

report() {
	printf '%s\n' "$1"
	printf '%s\n' "$1" >>"$PROGRAMS_WORK/report"
}

# complain TEXT: explains a failure, and fails.
complain() {
	printf '# %s\n' "$*"
	return 1
}

# check TITLE COMMAND...: one test. Stops what it leaves running; shows all output if it fails.
check() {
	local title=$1 verdict=ok name line
	shift
	"$@" || verdict='not ok'
	for name in "${!running[@]}"; do stop "$name" || verdict='not ok'; done
	if [[ $verdict != ok ]]; then
		for name in "${!logs[@]}"; do
			while IFS= read -r line; do
				printf '# %s: %s\n' "$name" "$line"
			done < <(tail -n 30 -- "${logs[$name]}")
		done
	fi
	logs=()
	report "$verdict - $title"
}

# skip TITLE REASON
skip() {
	report "ok - $1 # SKIP $2"
}

# finish: prints the plan, and fails if a check did.
finish() {
	echo "1..$(wc -l <"$PROGRAMS_WORK/report")"
	! grep -q '^not ok' "$PROGRAMS_WORK/report"
}

# start NAME COMMAND...: starts a program in the background, under the time limit.
start() {
	local name=$1
	shift
	logs[$name]=$PROGRAMS_WORK/$name.log
	command_lines[$name]=$*
	: >"${logs[$name]}"
	timeout --kill-after=5 "$TIME_LIMIT" "$@" </dev/null >>"${logs[$name]}" 2>&1 &
	running[$name]=$!
}

is_running() {
	kill -0 "${running[$1]}" 2>/dev/null
}

# stop NAME: ends a started program. Fails if it was one of our examples, and had crashed.
stop() {
	local status=0
	kill "${running[$1]}" 2>/dev/null
	wait "${running[$1]}" 2>/dev/null || status=$?
	unset "running[$1]"
	((status > 128)) && [[ $(kill -l "$status" 2>/dev/null) =~ ^(ABRT|BUS|FPE|ILL|SEGV)$ ]] || return 0
	complain "$1 crashed with status $status: ${command_lines[$1]}"
	[[ ${command_lines[$1]} != */examples/* ]]
}

# rping_lost_its_race NAME: when its work is done, Debian's rping closes its channel while a thread
# is about to read it again, and now and then exits with that thread's error. Ours words it otherwise.
rping_lost_its_race() {
	[[ ${command_lines[$1]} == *'rping '* ]] &&
		has_said "$1" '^rdma_get_cm_event: (Bad file descriptor|Broken pipe)$'
}

# ends NAME STATUS: waits for a started program, which must exit with STATUS.
ends() {
	local status=0
	wait "${running[$1]}" || status=$?
	unset "running[$1]"
	((status != $2)) || return 0
	((status != 124)) || complain "$1 ran into the limit of $TIME_LIMIT s" || return
	(($2 == 0 && status == 255)) && rping_lost_its_race "$1" && return
	complain "$1 exited with $status instead of $2"
}

# run NAME STATUS COMMAND...: runs a program to its end.
run() {
	start "$1" "${@:3}" && ends "$1" "$2"
}

# has_said NAME PATTERN: whether a line of its output so far matches the extended regex.
has_said() {
	local line
	while IFS= read -r line; do
		[[ ! $line =~ $2 ]] || return 0
	done <"${logs[$1]}"
	return 1
}

# said NAME PATTERN: the same, as an assertion.
said() {
	has_said "$@" || complain "$1 did not say: $2"
}

# A pause between polls. Starting `sleep` would cost as much again under emulation.
short_sleep() {
	read -rt 0.1 <>"$PROGRAMS_WORK/silence" || true
}

# await NAME COMMAND...: repeats COMMAND until it succeeds. Fails if the program ends first.
await() {
	local name=$1
	shift
	until "$@"; do
		is_running "$name" || "$@" || complain "$name ended before: $*" || return
		short_sleep
	done
}

# await_output NAME PATTERN
await_output() {
	await "$1" has_said "$1" "$2"
}

# is_listening PORT: whether the connection manager has a listener there.
is_listening() {
	local pattern="state LISTEN [^"$'\n'"]*src-addr [^ ]*:$1 "
	if [[ ${RDMA_SIM_FABRIC-} ]]; then
		[[ $("$RDMA_TEST_SIMULATOR" --control status) == *"listener $1 on "* ]]
	else
		[[ $(rdma resource show cm_id) =~ $pattern ]]
	fi
}

# has_tcp_listener PORT
has_tcp_listener() {
	local pattern
	printf -v pattern ':%04X [0:]+ 0A ' "$1"
	grep -Eq "$pattern" /proc/net/tcp /proc/net/tcp6
}

# await_listener NAME PORT
await_listener() {
	short_sleep
	await "$1" is_listening "$2"
}

# run_pair PORT SERVER_COMMAND... -- CLIENT_COMMAND...: "server" and "client" must both exit with 0.
run_pair() {
	local port=$1 server=()
	shift
	while [[ $1 != -- ]]; do
		server+=("$1")
		shift
	done
	start server "${server[@]}" && await_listener server "$port" &&
		run client 0 "${@:2}" && ends server 0
}
