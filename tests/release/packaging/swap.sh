# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # `run` sets the variables
# Swaps packages with apt and dpkg in a private root. Its states are kept for the guest to run.

root=$work/root
debians=(librdmacm1 librdmacm-dev rdmacm-utils)

# With its own Dir, apt reads none of the host's settings, sources or hooks.
make_root() {
	cp -al -- "$system/root" "$root" 2>/dev/null ||
		{ rm -rf -- "$root" && cp -a -- "$system/root" "$root"; } || return
	# dpkg replaces a package's files by renaming, but its own must not be links into the cache.
	rm -r -- "${root:?}/var" && cp -a -- "$system/root/var" "$root/" &&
		mkdir -p "$root"/{etc/apt/{apt.conf,preferences}.d,var/{cache/apt,lib/apt/lists,log/apt}} &&
		cp -r -- "$system/archive" "$work/" || return
	echo "deb [trusted=yes] file:${work// /%20}/archive ./" >"$root/etc/apt/sources.list"
	cat >"$work/apt.conf" <<-END
		Dir "$root";
		Dir::State::status "$root/var/lib/dpkg/status";
		APT::Sandbox::User "$(id -un)";
		Dpkg::Use-Pty "false";
		DPkg::Options {
			"--root=$root"; "--log=$work/dpkg.log"; "--path-include=*";
			"--force-not-root"; "--force-unsafe-io";
		};
	END
	private_apt update
}

private_apt() {
	run apt 0 env "APT_CONFIG=$work/apt.conf" apt-get --yes "$@"
}

installed() {
	dpkg-query "--admindir=$root/var/lib/dpkg" -W -f '${Package} ${db:Status-Status}\n' |
		sed -n '/ not-installed$/d; s/ installed$//; p' | sort
}

# Every file outside /var with its size or target. ldconfig's cache is rewritten at each step.
files() {
	find "$root" -path "$root/var" -prune -o -name ld.so.cache -o \
		-type d -printf '%P\n' -o -printf '%P %s %l\n' | sort
}

# install_giving 'PACKAGE...' ARGUMENT...: after `apt-get install ARGUMENT...`, the system has its
# own packages, the dependants among them, and exactly these.
install_giving() {
	private_apt install "${@:2}" && private_apt check || return
	installed >"$work/installed"
	tr ' ' '\n' <<<"$1" | sort - "$work/base" >"$work/expected"
	# The root has no libc-bin, whose trigger would run ldconfig.
	run packages 0 diff "$work/expected" "$work/installed" && run ldconfig 0 ldconfig -r "$root"
}

keep_as() {
	cp -al -- "$root" "$work/$1"
}

start_with_debians() {
	make_root && installed >"$work/base" &&
		install_giving "${debians[*]}" "${debians[@]}" && files >"$work/files-before"
}

swap_all() {
	install_giving 'librdma-cm1 librdma-cm-dev rdma-cm-utils rdma-sim' \
		"$work"/{librdma-cm1,librdma-cm-dev,rdma-cm-utils,rdma-sim}_*.deb && keep_as ours
}

# librdmacm-dev needs the exact version of Debian's library, so it goes.
swap_library() {
	install_giving 'librdma-cm1 rdmacm-utils' "$work"/librdma-cm1_*.deb && keep_as mixed
}

# go_back STATE PACKAGE...
go_back() {
	install_giving "${debians[*]}" "${@:2}" && files >"$work/files-after" &&
		run files 0 diff "$work"/files-{before,after} && keep_as "$1"
}

satisfies_newest() {
	private_apt satisfy --simulate --no-remove \
		'librdmacm1 (>= 65), librdmacm-dev (>= 65), rdmacm-utils (>= 65)'
}

check_swaps() {
	check "a private root takes Debian's packages" start_with_debians
	check 'apt swaps ours in, and keeps the dependants' swap_all
	check 'they satisfy dependants of release 65' satisfies_newest
	check "apt goes back, to exactly Debian's files" go_back back "${debians[@]}" rdma-sim-
	check 'apt swaps only the library' swap_library
	check 'apt goes back from that too' go_back mixed-back librdmacm1 librdmacm-dev
}
