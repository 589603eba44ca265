test(
  'programs',
  guest_run,
  args: ['--with', 'programs', '--time-limit', '1200', '--', files('all'), rdmacm_lib.full_path()],
  depends: [rdmacm_lib, example_shims],
  priority: 90,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1500,
)
