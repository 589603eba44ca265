acm_test_sources = files(
  'cache.c',
  'connections.c',
  'daemon.c',
  'entries.c',
  'faults.c',
  'helpers.c',
  'load.c',
  'local.c',
  'main.c',
  'mock.c',
  'refusal.c',
  'routes.c',
  'unanswered.c',
  'unasked.c',
)
acm_tests = executable('acm-tests', acm_test_sources, dependencies: [test_support_dep, rdmacm_dep])
acm_tests_sanitized = executable(
  'acm-tests-sanitized',
  acm_test_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

acm_runs = {
  'newest': ['--kernel', 'newest', '--', on_fabrics, 'ib,roce,iwarp', acm_tests],
  'sanitizers': ['--cpus', '2', '--', with_sanitizers, acm_tests_sanitized],
  'valgrind': ['--', with_valgrind, acm_tests, '--skip', 'daemon', '--skip', 'local'],
}
foreach name, arguments : acm_runs
  test(
    'acm-' + name,
    guest_run,
    args: ['--time-limit', '900', '--fabric', 'ib', arguments],
    suite: 'guest',
    timeout: 1500,
  )
endforeach
