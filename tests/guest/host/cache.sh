# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # the files beside this one use the variables
# Messages, and the cache. An entry is named after a digest of all that went into it and never
# changes, so any number of runs and checkouts can share the cache.

shopt -s inherit_errexit
export PATH=$PATH:/usr/sbin:/sbin

# The status for a failure of these scripts, as opposed to one of the user's command.
readonly STATUS_BROKEN=125

guest_dir=$(realpath -- "${BASH_SOURCE[0]%/*}/..")
cache=$(realpath -m -- "${RDMA_GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma-cm}")

say() {
	printf 'guest: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit "$STATUS_BROKEN"
}

need_programs() {
	local program
	for program; do
		command -v "$program" >/dev/null ||
			die "$program is missing; run scripts/install-packages guest"
	done
}

need_x86_64() {
	[[ $(uname -sm) == 'Linux x86_64' ]] ||
		die "the test guest runs this machine's own programs, so it needs x86-64 Linux"
}

# digest WORD...: a short name for the words and standard input together.
digest() {
	{ printf '%s\0' "$@" && cat; } | sha256sum | cut -c1-16
}

# cached NAME BUILDER [ARG...]: prints the path of entry NAME. If there is none yet,
# `BUILDER ARG...` first fills the current directory, which then becomes the entry.
cached() {
	local entry=$cache/$1
	shift
	if [[ ! -d $entry ]]; then
		mkdir -p -- "$cache/locks" || die "cannot write to the cache $cache"
		(
			flock 9
			[[ ! -d $entry ]] || exit 0
			rm -rf -- "$entry.partial"
			mkdir -- "$entry.partial"
			cd -- "$entry.partial" || exit
			"$@" >&2
			mv -T -- "$entry.partial" "$entry"
		) 9>"$cache/locks/${entry##*/}"
	fi
	printf '%s\n' "$entry"
}

# read_list FILE: the words of FILE, one per line, without comments.
read_list() {
	sed 's/#.*//' "$1" | tr -s ' \t' '\n' | sed '/^$/d'
}
