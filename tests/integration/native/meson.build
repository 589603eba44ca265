native_test_sources = files(
  'addresses.c',
  'datagrams.c',
  'helpers.c',
  'ip_header.c',
  'loopback.c',
  'loopback_listener.c',
  'loopback_ports.c',
  'main.c',
  'peer.c',
  'qkey.c',
  'trace.c',
)
native_tests = executable(
  'native-tests',
  native_test_sources,
  dependencies: [test_support_dep, rdmacm_dep],
)
native_tests_sanitized = executable(
  'native-tests-sanitized',
  native_test_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

native_fabrics = ['--', on_fabrics, 'ib,roce,iwarp']
native_runs = {
  'newest': ['--kernel', 'newest', native_fabrics, native_tests],
  'sanitizers': [native_fabrics, with_sanitizers, native_tests_sanitized],
  # Valgrind's default lock is a pipe, whose writes would be counted as commands.
  'valgrind': ['--', with_valgrind, '--fair-sched=yes', native_tests],
}
foreach name, arguments : native_runs
  test(
    'native-' + name,
    guest_run,
    args: ['--time-limit', '900', '--fabric', 'ib', arguments],
    suite: 'guest',
    timeout: 1500,
  )
endforeach

test(
  'native-binaries',
  find_program('binaries'),
  args: [rdmacm_lib, meson.current_build_dir() / 'binaries', rdmacm_sources],
  protocol: 'tap',
  suite: 'guest',
  timeout: 1500,
)
