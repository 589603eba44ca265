# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The scripts' arguments are RDMA_RUN PRELOAD LIBRDMACM OTHER BINDIR_TO_LIBDIR.
source "$(dirname -- "${BASH_SOURCE[0]}")/../../support/programs.sh"

rdma_run=$(realpath -- "$1") preload=$(realpath -- "$2") rdmacm=$(realpath -- "$3") libdir=$5

# install_in PREFIX: lays the files out as meson does.
install_in() {
	mkdir -p "$1/bin" && mkdir -p "$1/bin/$libdir/rsocket" && cp "$rdma_run" "$1/bin" &&
		cp "$preload" "$1/bin/$libdir/rsocket" && cp "$rdmacm" "$1/bin/$libdir/librdmacm.so.1"
}

# is_preloaded COMMAND...: list_objects.c gets the library, and nobody warns.
is_preloaded() {
	run out 0 "$@" && said out '^loaded .*/librspreload.so$' || return
	! has_said out '^(rdma_run|ERROR):' || complain 'there was a warning'
}

# is_defeated REASON COMMAND...: list_objects.c runs without the library, and rdma_run says why.
is_defeated() {
	run out 0 "${@:2}" && said out "^rdma_run: .* cannot use RDMA: it $1" && said out '^loaded' ||
		return
	! has_said out '^loaded .*librspreload' || complain 'the warning is false'
}
