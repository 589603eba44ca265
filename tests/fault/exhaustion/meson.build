exhaustion_test_sources = failing_allocator + files(
  'connections.c',
  'endpoints.c',
  'footprint.c',
  'limits.c',
  'main.c',
  'planned.c',
  'single_ids.c',
  'soak.c',
  'steps.c',
  'sweeps.c',
  'trial.c',
)
exhaustion_tests = executable(
  'exhaustion-tests',
  exhaustion_test_sources,
  dependencies: [injection_dep, test_support_dep, rdmacm_dep],
)
exhaustion_tests_sanitized = executable(
  'exhaustion-tests-sanitized',
  exhaustion_test_sources,
  dependencies: [injection_dep, test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

test(
  'exhaustion',
  guest_run,
  args: [
    ['--time-limit', '900', '--fabric', 'ib', '--', files('all')],
    [exhaustion_tests, with_sanitizers, exhaustion_tests_sanitized],
  ],
  priority: 60,
  suite: 'guest',
  timeout: 1500,
)
