# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# What bin/fabric and the fabrics share. Starting a program is slow under emulation, so these
# functions get by with the shell's own commands.

readonly WAIT_LIMIT_SECONDS=60

die() {
	echo "fabric: $*" >&2
	exit 125
}
trap 'die "failed: $BASH_COMMAND"' ERR

# await WHAT COMMAND...: until the command succeeds.
await() {
	local deadline=$((SECONDS + WAIT_LIMIT_SECONDS))
	until "${@:2}"; do
		((SECONDS < deadline)) || die "gave up waiting for $1"
		/run/guest/busybox usleep 10000
	done
}

# holds FILE TEXT
holds() {
	local text
	{ read -r text <"$1"; } 2>/dev/null && [[ $text == "$2" ]]
}

# set_sysctl DIR NAME=VALUE...: DIR lies below /proc/sys/net.
set_sysctl() {
	local setting
	for setting in "${@:2}"; do
		echo "${setting#*=}" >"/proc/sys/net/$1/${setting%%=*}"
	done
}

on_peer() {
	[[ -e /run/this-is-the-peer ]]
}
