test(
  'preload-programs',
  guest_run,
  args: ['--with', 'preload-programs', '--time-limit', '900', '--', files('all'), preload_lib.full_path()],
  depends: preload_lib,
  priority: 80,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1200,
)
