rsocket_test_sources = files(
  'buffering.c',
  'bursts.c',
  'cm_thread.c',
  'common.c',
  'datagrams.c',
  'deaths.c',
  'idle.c',
  'iomap.c',
  'lifetimes.c',
  'long.c',
  'loss.c',
  'main.c',
  'native.c',
  'probes.c',
  'rogue.c',
  'scale.c',
  'shared_port.c',
  'signals.c',
  'sizes.c',
  'threads.c',
  'two_ports.c',
  'waits.c',
)
rsocket_tests = executable(
  'rsocket-tests',
  [rsocket_test_sources, failing_allocator, 'exhaustion.c', 'late_cancel.c'],
  dependencies: [injection_dep, test_support_dep, rdmacm_dep],
)
rsocket_tests_sanitized = executable(
  'rsocket-tests-sanitized',
  rsocket_test_sources,
  dependencies: [injection_dep, test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)
rsocket_tests_raced = executable(
  'rsocket-tests-raced',
  files('common.c', 'main_raced.c', 'threads.c'),
  dependencies: raced_dep,
  override_options: ['optimization=0'],
)

rsocket_runs = {
  'newest': ['--kernel', 'newest', '--', on_fabrics, 'ib,roce,iwarp', rsocket_tests],
  # Two CPUs let the threads really race.
  'sanitizers': [
    ['--cpus', '2', '--', files('sanitize')],
    [with_sanitizers, rsocket_tests_sanitized, rsocket_tests_raced],
  ],
}
foreach name, arguments : rsocket_runs
  test(
    'rsocket-' + name,
    guest_run,
    args: ['--time-limit', '900', '--fabric', 'ib', arguments],
    priority: 60,
    suite: 'guest',
    timeout: 1500,
  )
endforeach
