#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# guest.sh FOLDER FABRIC...: in the guest, runs the examples in FOLDER on each fabric in turn.
set -u
here=${BASH_SOURCE[0]%/*}
# shellcheck source-path=SCRIPTDIR
source "$here/../support/programs.sh"

for fabric in "${@:2}"; do
	fabric run "$fabric" "$here/scenarios.sh" "$1" ||
		report "not ok - $fabric: the scenarios ran to their end"
done
finish
