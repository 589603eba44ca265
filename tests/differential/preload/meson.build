preload_endpoint = executable(
  'endpoint',
  files('endpoint.c', 'transfers.c', 'waits.c'),
  dependencies: preload_helpers_dep,
)
preload_differential = executable(
  'preload-differential',
  files('main.c', 'run.c', 'script.c'),
  c_args: '-DENDPOINT="@0@"'.format(preload_endpoint.full_path()),
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)

test(
  'preload-differential',
  guest_run,
  args: ['--time-limit', '900', '--fabric', 'ib', '--', files('all'), preload_lib, preload_differential],
  depends: preload_endpoint,
  priority: 50,
  suite: 'guest',
  timeout: 1500,
)
