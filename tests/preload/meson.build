preload_first_calls = executable('first-calls', 'first_calls.c')
preload_tests = executable(
  'preload-tests',
  files(
    'basics.c',
    'descriptors.c',
    'epoll.c',
    'fallback.c',
    'fork_mode.c',
    'main.c',
    'ordinary.c',
    'processes.c',
    'settings.c',
    'signals.c',
    'sockets.c',
    'transfers.c',
    'waiters.c',
    'waits.c',
  ),
  c_args: '-DFIRST_CALLS="@0@"'.format(preload_first_calls.full_path()),
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)

test(
  'preload-calls',
  guest_run,
  args: ['--time-limit', '900', '--fabric', 'ib', '--', files('all'), preload_lib, preload_tests],
  depends: preload_first_calls,
  priority: 50,
  suite: 'guest',
  timeout: 1500,
)
