# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # `run` sets the variables
# Builds the packages, and looks into them.

tree=$work/rdma-cm
libdir=usr/lib/x86_64-linux-gnu

# Builds from a copy, with stray files that must stay out of the source package.
build_packages() {
	mkdir -p "$tree"/build{,-other} &&
		tar -c -C "$checkout" --anchored --exclude=./.git --exclude='./build*' \
			--exclude-tag-all=build.ninja --warning=no-cachedir . | tar -x -C "$tree" &&
		touch "$tree"/build{,-other}/stray || return
	# Debugging information and good compression would only cost time.
	run build 0 env -i -C "$tree" PATH=/usr/bin:/bin "HOME=$work" CCACHE_DISABLE=1 \
		DEB_BUILD_OPTIONS='nocheck noautodbgsym' DEB_CFLAGS_APPEND=-g0 \
		DPKG_DEB_COMPRESSOR_LEVEL=0 dpkg-buildpackage -us -uc -z1
}

source_is_clean() {
	run tar 0 tar -tf "$work"/rdma-cm_*.tar.xz && said tar '/librdmacm/cm/id/id\.c$' || return
	! has_said tar '/stray$' || complain 'the source package holds a build directory'
}

versions_agree() {
	local version
	version=$(dpkg-parsechangelog -l "$tree/debian/changelog" -S Version) &&
		run pc 0 cat "$tree/debian/librdma-cm-dev/$libdir/pkgconfig/rdma-cm.pc" &&
		said pc "^Version: $version\$"
}

lintian_is_content() {
	run lintian 0 lintian --no-cfg --fail-on error,warning "$work"/*.changes
}

# is_hardened FILE
is_hardened() {
	local pattern facts
	facts=$(readelf -W --file-header --segments --dynamic --dyn-syms "$1") || return
	for pattern in 'Type: +DYN' GNU_RELRO BIND_NOW 'GNU_STACK.* RW ' __stack_chk_fail "${@:2}"; do
		grep -Eq "$pattern" <<<"$facts" || complain "${1##*/} lacks $pattern" || return
	done
	[[ $1 == */librspreload.so || ! $facts =~ R(UN)?PATH ]] || complain "${1##*/} has a search path"
}

all_are_hardened() {
	local file fortified='UND __[a-z]+_chk@'
	for file in "$tree/debian/librdma-cm1/$libdir/librdmacm.so.1" \
		"$tree"/debian/{rdma-cm-utils,rdma-sim}/usr/bin/*; do
		is_hardened "$file" "$fortified" || return
	done
	# These two libraries define the very calls that fortifying would rename.
	is_hardened "$tree/debian/librdma-cm1/$libdir/rsocket/librspreload.so" &&
		is_hardened "$tree/debian/rdma-sim/$libdir/rdma-sim/librdma-sim.so"
}

# files_in FILE: a package's files, without the documents and the library's full version.
files_in() {
	dpkg-deb --fsys-tarfile "$1" | tar -t |
		sed -E '/\/$/d; /^\.\/usr\/share\/doc\//d; s/(librdmacm\.so\.1)\..*/\1.VERSION/' | sort
}

# holds_files_of OURS DEBIANS
holds_files_of() {
	local ours debians missing
	ours=$(files_in "$work/$1"_*.deb) && debians=$(files_in "$system/archive/$2"_*.deb) || return
	missing=$(comm -13 <(echo "$ours") <(echo "$debians"))
	[[ $debians && ! $missing ]] || complain "$1 lacks: ${missing//$'\n'/ }"
}

holds_the_docs() {
	local pages
	pages=$(cd "$tree" && find README.md docs -name '*.md' | sort) &&
		run docs 0 diff <(echo "$pages") <(cd "$tree/debian/librdma-cm1/usr/share/doc/librdma-cm1" &&
			find README.md docs -type f | sort)
}

# depends_on CALL PATTERN: what a package whose program uses CALL would be made to depend on.
depends_on() {
	local dev=$tree/debian/librdma-cm-dev lib=$tree/debian/librdma-cm1
	printf '#include <rdma/rsocket.h>\nvoid *call = %s;\nint main(void) { return 0; }\n' "$1" \
		>"$work/user.c"
	run gcc 0 gcc -o "$work/user" "$work/user.c" "-I$dev/usr/include" \
		"$lib/$libdir/librdmacm.so.1" &&
		run shlibdeps 0 env -C "$tree" dpkg-shlibdeps -O -xlibc6 "-S$lib" "$work/user" &&
		said shlibdeps "^shlibs:Depends=$2\$"
}

check_contents() {
	check 'the source package holds no build directory' source_is_clean
	check "the packages have meson's version" versions_agree
	check 'lintian finds no error and no warning' lintian_is_content
	check 'the libraries and programs are hardened' all_are_hardened
	check 'librdma-cm1 has the files of librdmacm1' holds_files_of librdma-cm1 librdmacm1
	check 'librdma-cm-dev has those of librdmacm-dev' holds_files_of librdma-cm-dev librdmacm-dev
	check 'rdma-cm-utils has those of rdmacm-utils' holds_files_of rdma-cm-utils rdmacm-utils
	check 'librdma-cm1 has the pages that the manual refers to' holds_the_docs
	check "a user of upstream's calls accepts either library" \
		depends_on rdma_establish 'librdmacm1 \(>= 23\)'
	check 'a user of our own calls needs ours' \
		depends_on rdma_set_log_callback 'librdma-cm1 \(>= 0\.1\.0\)(, librdmacm1 .*)?'
}
