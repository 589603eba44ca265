# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash

# check_addrinfo DIR GROUP: adds a group of the checks in addrinfo.py to the report.
check_addrinfo() {
	local line output status=0
	output=$(python3 -IS "${BASH_SOURCE[0]%/*}/addrinfo.py" "$@") || status=$?
	while IFS= read -r line; do
		case $line in
		'ok - '* | 'not ok - '*) report "$line" ;;
		*) printf '# %s\n' "$line" ;;
		esac
	done <<<"$output"
	((status == 0)) || report "not ok - the $2 checks of rdma_addrinfo ran to their end"
}
