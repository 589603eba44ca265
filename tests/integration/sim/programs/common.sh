# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash source-path=SCRIPTDIR
# For the scripts that as-user runs: Debian's unpacked programs, and proof of their traffic.
source "${BASH_SOURCE[0]%/*}/../../../support/proof.sh"

libdir=$RDMA_TEST_PROGRAMS/usr/lib/x86_64-linux-gnu
export PATH=$RDMA_TEST_PROGRAMS/usr/bin:$RDMA_TEST_PROGRAMS/usr/sbin:$PATH
export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$libdir

# carries BYTES COMMAND...: the device must receive at least that much while the command runs.
carries() {
	local counter=/sys/class/infiniband/$RDMA_TEST_DEVICE/ports/1/hw_counters/rcvd_bytes before after
	read -r before <"$counter" && "${@:2}" && read -r after <"$counter" || return
	((after - before >= $1)) || complain "RDMA carried only $((after - before)) of $1 bytes"
}
