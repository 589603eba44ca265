fault_handling_sources = files(
  'async_deadlines.c',
  'cancellation.c',
  'common.c',
  'deadlines.c',
  'fork.c',
  'lifetimes.c',
  'main.c',
  'model.c',
  'peers.c',
  'removal.c',
  'signals.c',
  'stall.c',
)
fault_handling_tests = executable(
  'fault-handling-tests',
  fault_handling_sources,
  dependencies: [test_support_dep, rdmacm_dep],
)
fault_handling_tests_sanitized = executable(
  'fault-handling-tests-sanitized',
  fault_handling_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)
fault_handling_tests_raced = executable(
  'fault-handling-tests-raced',
  fault_handling_sources,
  dependencies: raced_dep,
  override_options: ['optimization=0'],
)

fault_handling_runs = {
  'newest': ['--kernel', 'newest', '--', on_fabrics, 'ib,roce,iwarp', fault_handling_tests],
  'default': ['--', on_fabrics, 'ib,roce,iwarp', fault_handling_tests],
  # Two CPUs let the threads really race.
  'sanitizers': [
    ['--cpus', '2', '--', on_fabrics, 'ib,roce,iwarp', files('sanitize')],
    [with_sanitizers, fault_handling_tests_sanitized, fault_handling_tests_raced],
  ],
}
foreach name, arguments : fault_handling_runs
  test(
    'fault-handling-' + name,
    guest_run,
    args: ['--time-limit', '900', '--fabric', 'ib', arguments],
    priority: 60,
    suite: 'guest',
    timeout: 1500,
  )
endforeach
