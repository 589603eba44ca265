# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154 # `run` shares the variables
# The toolchains, for `run`. Each one differs from the ordinary build in several ways at once, so
# that few builds cover every compiler, linker, libc, machine and set of flags.

readonly UNIT=tests/unit/unit FUZZ=tests/fuzz/fuzz-seeded
readonly PRELOAD_TESTS=tests/integration/preload/preload-tests
readonly PRELOAD_PROGRAMS=("$PRELOAD_TESTS" tests/integration/preload/{answer,first-calls})

# with_libraries ROOT TRIPLET: takes libibverbs and Check from there. Sets `libraries` to their place.
with_libraries() {
	libraries=$1/usr/lib/$2
	enter+=(env "PKG_CONFIG_SYSROOT_DIR=$1" "PKG_CONFIG_LIBDIR=$libraries/pkgconfig")
}

# use_oldest_meson DEBIAN_11
use_oldest_meson() {
	enter+=(env "PYTHONPATH=$1/usr/lib/python3/dist-packages" PYTHONDONTWRITEBYTECODE=1)
	meson=(/usr/bin/python3 "$1/usr/bin/meson")
}

# check_host_tests GLIBC_VERSION: those of the compiled code, and enough on the simulator to use
# every part of that code.
check_host_tests() {
	build "$UNIT" "$FUZZ" "$LIBC_CALLS" "${PRELOAD_PROGRAMS[@]}" \
		tests/integration/{cm/cm-tests,examples/odd_route.so}
	check_tests unit fuzz-seeded version examples-host doctor-host sim-cm-ib
	check_selftest "^ +libc +glibc $1\$"
	check_libc_calls "$1" build
	check_suites "$PRELOAD_TESTS" waits numbers exec ordinary allocator direct_basics direct_waits
}

configures_with_oldest_meson() {
	local enter=("${enter[@]}") meson
	use_oldest_meson "$1"
	rm -rf oldest
	run setup 0 "${enter[@]}" "${meson[@]}" setup --fatal-meson-warnings oldest "$root" &&
		said setup '^Version: 0\.56\.'
}

# glibc 2.28, gcc 8, the oldest libibverbs, and the flags of conda-forge.
test_rhel-8() {
	local conda debian cc sysroot flags link_flags
	fetch_conda rhel-8 && fetch_debian debian-11
	cc=$conda/bin/x86_64-conda-linux-gnu-gcc sysroot=$conda/x86_64-conda-linux-gnu/sysroot
	with_libraries "$debian" x86_64-linux-gnu
	# Programs run on the old libc. Libraries name none, since the host's shell loads them too.
	printf '*link:\n+ %%{!shared:%%{!r:--dynamic-linker %s -rpath %s}}\n' \
		"$sysroot/lib64/ld-linux-x86-64.so.2" "$sysroot/lib64:$libraries" >specs
	flags="-march=nocona -mtune=haswell -ftree-vectorize -fPIC -fstack-protector-strong -fno-plt -O2"
	flags+=" -ffunction-sections -pipe -DNDEBUG -D_FORTIFY_SOURCE=2 -isystem $debian/usr/include"
	link_flags='-Wl,-O2 -Wl,--sort-common -Wl,--as-needed -Wl,-z,relro -Wl,-z,now'
	link_flags+=' -Wl,--disable-new-dtags -Wl,--gc-sections -Wl,--allow-shlib-undefined'
	link_flags+=" -Wl,-rpath-link,$libraries -specs=$PWD/specs"
	enter+=("CC=$cc" "AR=$cc-ar" "CFLAGS=$flags" "LDFLAGS=$link_flags")
	options+=(-Dtests=enabled)

	build
	check 'configures with meson 0.56' configures_with_oldest_meson "$debian"
	check_exports "$LIBRARY" "$PRELOAD" "$SIMULATOR"
	check_archive "$cc" "-I$debian/usr/include" "-L$libraries" -specs=specs \
		"-Wl,--disable-new-dtags,-rpath-link,$libraries"
	check_host_tests 2.28
	check_libc_calls "$(host_glibc)" build /lib64/ld-linux-x86-64.so.2 --inhibit-rpath ''
}

host_glibc() {
	getconf GNU_LIBC_VERSION | cut -d' ' -f2
}

# The ordinary build, on an older libc than the one that it was built with.
test_glibc-2.34() {
	local conda lib
	fetch_conda glibc-2.34
	lib=$conda/x86_64-conda-linux-gnu/sysroot/lib64
	check_libc_calls 2.34 "$reference" "$lib/ld-linux-x86-64.so.2" --library-path "$lib"
}

# Debian 13's whole /usr, with gcc 14 and a newer meson, and the flags of Fedora's packages.
test_debian-13() {
	local debian flags link_flags
	fetch_debian debian-13
	# Only root can start a test as another user, so root stays in its user namespace.
	enter=(unshare --mount)
	((EUID == 0)) || enter+=(--map-current-user --keep-caps)
	# shellcheck disable=SC2016 # the inner shell expands them
	enter+=(sh -c 'mount --bind "$0/usr" /usr && exec "$@"' "$debian")
	((EUID == 0)) || enter+=(setpriv --inh-caps=-all --ambient-caps=-all)
	flags='-O2 -flto=auto -ffat-lto-objects -fexceptions -pipe -Wall -Werror=format-security'
	flags+=' -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS'
	flags+=' -fstack-protector-strong -m64 -march=x86-64 -mtune=generic -fasynchronous-unwind-tables'
	flags+=' -fstack-clash-protection -fcf-protection -mtls-dialect=gnu2 -fno-omit-frame-pointer'
	link_flags='-Wl,-z,relro -Wl,--as-needed -Wl,-z,pack-relative-relocs -Wl,-z,now'
	link_flags+=' -Wl,--build-id=sha1'
	enter+=(env PATH=/usr/bin:/usr/sbin CC=gcc-14 "CFLAGS=$flags" "LDFLAGS=$link_flags")
	options+=(-Dtests=enabled -Db_pie=true)

	build
	check_exports "$LIBRARY" "$PRELOAD" "$SIMULATOR"
	check_archive gcc-14
	check "wraps libc's variants too" wraps_all_variants "$debian/usr/lib/x86_64-linux-gnu/libc.so.6"
	check_host_tests 2.41
	check_tests abi
}

# refuses PATTERN HEADER TEXT: meson stops if that header ends in that text.
refuses() {
	rm -rf build include
	mkdir -p include/linux
	printf '#include_next <%s>\n%b\n' "$2" "$3" >"include/$2"
	run setup 1 env "CFLAGS=-isystem $PWD/include" "${enter[@]}" meson setup build "$root" &&
		said setup "ERROR: .*$1"
}

# Each version that lies just below its minimum.
test_too-old() {
	check 'meson refuses glibc 2.27' refuses 'glibc 2\.28' features.h \
		'#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 27'
	check 'meson refuses the headers of Linux 4.17' refuses 'Linux 4\.18' linux/version.h \
		'#undef LINUX_VERSION_CODE\n#define LINUX_VERSION_CODE KERNEL_VERSION(4, 17, 0)'
	printf '%s\n' 'Name: libibverbs' 'Description: old' 'Version: 1.11.32.0' >libibverbs.pc
	enter=("PKG_CONFIG_LIBDIR=$PWD")
	check 'meson refuses libibverbs 32' refuses 'libibverbs.*1\.11\.33' features.h ''
}

# 32 bits with 64-bit time, and gold.
test_i386() {
	local debian flags='-D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 -ffunction-sections -fdata-sections'
	local more_exports=' __([a-z]+64(_chk)?|.*_time64)$'
	fetch_debian i386
	with_libraries "$debian" i386-linux-gnu
	enter+=('CC=gcc -m32' CC_LD=gold "CFLAGS=$flags -isystem $debian/usr/include")
	enter+=("LDFLAGS=-Wl,--gc-sections,--disable-new-dtags,-rpath,$libraries")
	options+=(-Dtests=enabled -Doptimization=1)

	build
	more_exports='^$' check_exports "$LIBRARY"
	more_exports=' __(.*_time64|(ppoll|p?select|recvmsg|sendmsg|setsockopt)64(_chk)?)$' \
		check_exports "$SIMULATOR"
	check_exports "$PRELOAD"
	check_archive gcc -m32 "-L$libraries" "-Wl,--disable-new-dtags,-rpath,$libraries"
	check "wraps libc's variants too" wraps_all_variants "$(gcc -m32 -print-file-name=libc.so.6)"
	build "$UNIT" "$LIBC_CALLS" "${PRELOAD_PROGRAMS[@]}"
	check_tests unit
	check_libc_calls "$(host_glibc)" build
	check_selftest '^ +libc +glibc '
	check_suites "$PRELOAD_TESTS" transfers waits epoll direct_basics direct_waits
}

# cross_compile MACHINE BYTE_ORDER LINKER: with clang, and a cross file that names no objcopy.
cross_compile() {
	local debian triplet=$1-linux-gnu
	fetch_debian "$1"
	cat >cross.ini <<-END
		[binaries]
		c = ['clang', '--target=$triplet', '--sysroot=$debian']
		c_ld = '$3'
		ar = 'ar'
		pkgconfig = 'pkg-config'
		exe_wrapper = ['qemu-$1', '-L', '$debian']
		[properties]
		sys_root = '$debian'
		pkg_config_libdir = '$debian/usr/lib/$triplet/pkgconfig'
		[host_machine]
		system = 'linux'
		cpu_family = '$1'
		cpu = '$1'
		endian = '$2'
	END
	options+=(--cross-file "$PWD/cross.ini" -Dtests=enabled)
}

# clang's LTO, and lld.
test_aarch64() {
	cross_compile aarch64 little lld
	options+=(-Db_lto=true '-Dc_args=-ffunction-sections' '-Dc_link_args=-Wl,--gc-sections')

	build
	check_exports "$LIBRARY" "$PRELOAD" "$SIMULATOR"
	build "$UNIT"
	check_tests unit
}

# A big-endian machine.
test_s390x() {
	cross_compile s390x big bfd
	options+=(-Doptimization=1)

	build "$LIBRARY" "$ARCHIVE" "$UNIT"
	check_exports "$LIBRARY"
	check_archive
	check_tests unit
}

compiles_each_header() {
	local header standard
	for header in "$root"/include/*/*.h; do
		for standard in c99 gnu17; do
			run compiler 0 musl-gcc -std=$standard -Wall -Wextra -Werror -fsyntax-only \
				"-I$root/include" -idirafter include -xc "$header" || return
		done
	done
}

# Debian has no libibverbs for musl. The programs link with its names, and run on the simulator's.
make_libibverbs_stub() {
	mkdir -p include lib
	ln -sfn -t include /usr/include/{asm-generic,infiniband,linux,rdma,x86_64-linux-gnu/asm}
	exports /usr/lib/x86_64-linux-gnu/libibverbs.so.1 |
		sed -n 's/^FUNC \(.*\)@@IBVERBS_1.*/long \1(void) { return 0; }/p' |
		sed '/ibv_get_sysfs_path/s|0|(long)"/sys"|' >stub.c
	musl-gcc -shared -fPIC -Wl,-soname,libibverbs.so.1 -o lib/libibverbs.so.1 stub.c
	printf '%s\n' 'Name: libibverbs' 'Description: a stub' "Libs: ${PWD// /\\ }/lib/libibverbs.so.1" \
		"Version: $(pkg-config --modversion libibverbs)" >lib/libibverbs.pc
}

# musl, and the oldest meson.
test_musl() {
	local debian
	fetch_debian debian-11
	make_libibverbs_stub
	use_oldest_meson "$debian"
	enter+=(CC=musl-gcc "CFLAGS=-idirafter $PWD/include" "PKG_CONFIG_LIBDIR=$PWD/lib")
	options+=(-Doptimization=1)

	build
	check_exports "$LIBRARY"
	check_archive
	check 'each public header compiles alone' compiles_each_header
	enter+=("LD_LIBRARY_PATH=$PWD/lib")
	check_selftest '^ +library +/.*/musl/build/'
}
