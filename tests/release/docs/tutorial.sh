#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# tutorial.sh DIR: in the guest, runs the programs of docs/tutorial.md that were built in DIR.
set -u
# shellcheck source-path=SCRIPTDIR
source "${BASH_SOURCE[0]%/*}/../../support/programs.sh"
programs=$1

answers() {
	run_pair 7471 "$programs/tutorial-server" -- "$programs/tutorial-client" "$1" hello &&
		said server '^received 5 bytes$' && said client '^HELLO$'
}

for address in 127.0.0.1 "$RDMA_TEST_ADDR"; do
	check "$RDMA_TEST_FABRIC: the tutorial's server answers at $address" answers "$address"
done
