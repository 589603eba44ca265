# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# What the scripts share.

shopt -s inherit_errexit
root=$(realpath -- "${BASH_SOURCE[0]%/*}/../..")

step() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# show_help: the script's opening comment.
show_help() {
	sed -n '3,/^[^#]/s/^# \?//p' "$0"
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || printf '%s\n' "$output" >&2
	return "$status"
}

# configure DIR [OPTION...]: sets a build directory up, or brings it up to date.
configure() {
	local dir=$1
	shift
	if [[ -f $dir/build.ninja ]]; then
		quietly meson configure "$@" "$dir" && quietly ninja -C "$dir" build.ninja
	else
		quietly meson setup "$@" "$dir" "$root"
	fi
}
