#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# guest.sh DIR FABRIC...: in the guest, runs the examples in DIR on each fabric in turn.
# Under tests/sim/run, name its one fabric.
set -u
here=${BASH_SOURCE[0]%/*}
# shellcheck source-path=SCRIPTDIR
source "$here/../../support/programs.sh"

examples=$1

# on FABRIC SCRIPT
on() {
	fabric run "$1" "$here/$2" "$examples" || report "not ok - $1: $2 ran to its end"
}

# The demo starts on RoCE, the guest's default, and ends on InfiniBand.
demo() {
	TIME_LIMIT=180 run demo 0 fabric run roce "$here/../../../scripts/lib/demo-in-guest" \
		"$examples/.." &&
		said demo 'rping -c -a 127\.0\.0\.1' && said demo 'client: ping data: rdma-ping-1' &&
		said demo 'answered by ibacm' && said demo 'client: connected to GID fe80:' &&
		said demo 'client: using qkey 0x1badcafe' && said demo 'Done: every exchange'
}

# demo_here FABRIC: as on a machine that has a device.
demo_here() {
	TIME_LIMIT=180 run demo 0 fabric run "$1" "$here/../../../scripts/lib/demo-here" "$examples/.." &&
		said demo 'Running on a real RDMA device' && said demo 'client: ping data: rdma-ping-1' &&
		said demo 'Done: every exchange .*, on (siw|rxe|memib)[01]$'
}

for fabric in "${@:2}"; do
	if [[ -z ${RDMA_SIM_FABRIC-} ]]; then
		check "$fabric: the demo chooses the kernel's device" demo_here "$fabric"
		[[ $fabric != ib ]] || check 'the demo shows what it promises' demo
	fi
	on "$fabric" scenarios.sh
	on "$fabric" sockets.sh
	on "$fabric" cmtime.sh
	fabric run "$fabric" "$here/../../release/docs/tutorial.sh" "$examples/../tests/release/docs" ||
		report "not ok - $fabric: tutorial.sh ran to its end"
	[[ $fabric != ib ]] || on ib infiniband.sh
done
finish
