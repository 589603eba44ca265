# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash source-path=SCRIPTDIR
# Proves that a program ran on our library and used RDMA: many fall back to TCP without a word.
# shellcheck source=tests/support/programs.sh
source "${BASH_SOURCE[0]%/*}/programs.sh"

tracing=/sys/kernel/tracing
# Debian's library is always within the loader's reach, so ours has to win.
library_path=$RDMA_TEST_DISTRO/usr/lib/x86_64-linux-gnu

start_probes() {
	local name
	[[ ! ${RDMA_SIM_FABRIC-} ]] || return 0
	[[ -e $tracing/kprobe_events ]] || mount -t tracefs tracing "$tracing" || return
	[[ ! -d $tracing/events/ucma ]] || return 0
	for name in accept join_multicast create_id; do
		echo "p:ucma/$name ucma_$name" >>"$tracing/kprobe_events" || return
	done
	echo 1 >"$tracing/events/ucma/enable"
}

# The simulator counts other things: each accept has a request, and the other ids resolve an address.
count_simulated() {
	local status counter=address
	[[ $1 != accept ]] || counter=request
	status=$("$RDMA_TEST_SIMULATOR" --control status) &&
		[[ $status =~ count\ $counter\ ([0-9]+) ]] && commands=${BASH_REMATCH[1]}
}

# count_commands COMMAND: sets `commands` to how often the kernel has been given it.
count_commands() {
	local name
	[[ ! ${RDMA_SIM_FABRIC-} ]] || { count_simulated "$1"; return; }
	while read -r name commands _; do
		[[ $name != "$1" ]] || return 0
	done <"$tracing/kprobe_profile"
	complain "there is no probe on $1"
}

# loaded_ours LOG...: both ends, or $ends_on_ours, loaded our library, and none another.
loaded_ours() {
	local line users=0
	while IFS= read -r line; do
		[[ $line == *"calling init: $OUR_LIBRARY" ]] || complain "wrong library: $line" || return
		users=$((users + 1))
	done < <(grep -h 'calling init: .*/librdmacm\.' -- "$@")
	((users >= ${ends_on_ours:-2})) || complain "$users processes loaded our library"
}

# proven LOADER COMMAND TEST [ARG...]: runs TEST, in which "${ours[@]}" goes before each program.
# LOADER is the variable that brings in our library, or rdma-sim, which does so by itself.
# The kernel must be given COMMAND.
proven() {
	local loader=$1 command=$2 before commands log_dir ours
	shift 2
	log_dir=$(mktemp -d -p "$PROGRAMS_WORK") || return
	ours=(env LD_DEBUG=files "LD_DEBUG_OUTPUT=$log_dir/loader")
	if [[ $loader == LD_PRELOAD ]]; then
		ours+=("LD_PRELOAD=$OUR_LIBRARY" "LD_LIBRARY_PATH=$library_path")
	elif [[ $loader == rdma-sim ]]; then
		ours+=("LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$library_path")
	else
		ours+=("LD_LIBRARY_PATH=${OUR_LIBRARY%/*}:$library_path")
	fi
	count_commands "$command" || return
	before=$commands
	"$@" && loaded_ours "$log_dir"/loader.* && count_commands "$command" || return
	((commands > before)) || complain "the kernel was given no $command"
}
