misfortune_sources = files(
  '../cm/helpers.c',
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
misfortune_tests = executable(
  'misfortune-tests',
  misfortune_sources,
  dependencies: [test_support_dep, rdmacm_dep],
)
misfortune_tests_sanitized = executable(
  'misfortune-tests-sanitized',
  misfortune_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)
misfortune_tests_raced = executable(
  'misfortune-tests-raced',
  misfortune_sources,
  dependencies: raced_dep,
  override_options: ['optimization=0'],
)

misfortune_runs = {
  'newest': ['--kernel', 'newest', '--', on_fabrics, 'ib,roce,iwarp', misfortune_tests],
  # Two CPUs let the threads really race.
  'sanitizers': [
    ['--cpus', '2', '--', on_fabrics, 'ib,roce,iwarp', files('sanitize')],
    [with_sanitizers, misfortune_tests_sanitized, misfortune_tests_raced],
  ],
}
foreach name, arguments : misfortune_runs
  test(
    'misfortune-' + name,
    guest_run,
    args: ['--time-limit', '900', '--fabric', 'ib', arguments],
    priority: 60,
    suite: 'guest',
    timeout: 1500,
  )
endforeach
