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

# ThreadSanitizer cannot share a program with ASan, so it has a build of the library to itself.
race_detector_dep = declare_dependency(
  compile_args: '-fsanitize=thread',
  link_args: '-fsanitize=thread',
)
misfortune_tests_raced = executable(
  'misfortune-tests-raced',
  [misfortune_sources, test_support_sources],
  c_args: test_support_c_args,
  include_directories: include_directories('../support'),
  link_with: shared_library(
    'rdmacm-raced',
    rdmacm_sources,
    c_args: rdmacm_c_args,
    include_directories: rdmacm_includes,
    dependencies: [ibverbs_dep, threads_dep, race_detector_dep],
    override_options: ['optimization=1', 'b_lundef=false'],
  ),
  dependencies: [test_support_needs, race_detector_dep],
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
