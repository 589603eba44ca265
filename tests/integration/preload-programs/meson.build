write_tap = shared_module('write-tap', 'write_tap.c', dependencies: cc.find_library('dl', required: false))

test(
  'preload-programs',
  guest_run,
  args: [
    ['--with', 'preload-programs', '--fabric', 'ib', '--time-limit', '1500', '--'],
    [files('all'), preload_lib.full_path(), rdmacm_lib.full_path(), write_tap.full_path()],
  ],
  depends: [preload_lib, rdmacm_lib, write_tap],
  priority: 80,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1800,
)
