# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Debian's ibacm, one for each host. All its files are in that host's /run.

acm_root=/run/guest/ibacm
acm_libraries=$acm_root/usr/lib/x86_64-linux-gnu

# daemon_runs RUN_DIR: sets daemon to its process id. A dead process has no program.
daemon_runs() {
	{ read -r daemon <"$1/ibacm.process"; } 2>/dev/null &&
		[[ /proc/$daemon/exe -ef $acm_root/usr/sbin/ibacm ]]
}

# A process's descriptors are closed only when its last thread has gone.
has_ended() {
	local threads=("/proc/$1/task/"*)
	((${#threads[@]} == 1)) && [[ ! -e /proc/$1/exe && ! -e /proc/$1/fd/0 ]]
}

# stop_daemon RUN_DIR
stop_daemon() {
	local daemon
	if daemon_runs "$1"; then
		kill -KILL "$daemon"
		await 'ibacm to end' has_ended "$daemon"
	fi
	rm -f -- "$1"/ibacm{.process,.pid,.sock,.port,-unix.sock,-tcp.port}
}

acm_stop() {
	stop_daemon /run
}

# acm_options [--tcp] [OPTION=VALUE...]: the options file. Of two equal options the last counts.
acm_options() {
	local option
	echo "log_file /run/ibacm.log"
	echo "log_level 1"
	echo "provider_lib_path $acm_libraries/ibacm"
	echo "support_ips_in_addr_cfg 1"
	echo "recv_depth 64"
	for option; do
		if [[ $option == --tcp ]]; then
			echo 'server_mode loop'
		elif [[ $option =~ ^([a-z_]+)=([[:graph:]]+)$ ]]; then
			echo "${BASH_REMATCH[1]} ${BASH_REMATCH[2]}"
		else
			die "acm start takes --tcp and OPTION=VALUE, not '$option'"
		fi
	done
}

# ibacm finds addresses by itself, except on children made by ip, which have no pkey file.
acm_addresses() {
	on_peer || return 0
	printf "%s $RDMA_TEST_OTHER_DEVICE 1 %s\n" "$RDMA_TEST_PEER_ADDR" 0xffff \
		"$RDMA_TEST_PEER_ADDR6" 0xffff "$RDMA_TEST_PEER_PKEY2_ADDR" "$RDMA_TEST_PKEY2"
}

acm_is_ready() {
	kill -0 "$1" 2>/dev/null || die "ibacm ended: $(tail -n 5 /run/ibacm.log)"
	# ibacm listens only once it has joined its groups. Asking for its counters fills no cache.
	if [[ -s /run/ibacm-tcp.port ]]; then
		ib_acme -S 127.0.0.1 -P col &>/dev/null
	else
		[[ -e /run/ibacm-unix.sock ]] && ib_acme -P col &>/dev/null
	fi
}

acm_start() {
	local options
	options=$(acm_options "$@")
	acm_stop
	echo "$options" >/run/ibacm.options
	acm_addresses >/run/ibacm.addresses
	: >/run/ibacm.log
	[[ -d /sys/module/ib_umad ]] || modprobe ib_umad
	# ibacm outlives the caller, so it must not hold the caller's pipes or load its libraries.
	env -i LD_LIBRARY_PATH="$acm_libraries" /run/guest/busybox setsid "$acm_root/usr/sbin/ibacm" \
		-P -O /run/ibacm.options -A /run/ibacm.addresses </dev/null &>>/run/ibacm.log &
	echo "$!" >/run/ibacm.process
	await 'ibacm to answer' acm_is_ready "$!"
}
