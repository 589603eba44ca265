# Shared with the differential test.
preload_helpers_dep = declare_dependency(
  link_with: static_library('preload-helpers', 'passing.c', 'pattern.c', 'tcp_bytes.c'),
  include_directories: include_directories('.'),
  dependencies: threads_dep,
)

preload_answer = executable('answer', 'answer.c')
preload_first_calls = executable('first-calls', 'first_calls.c', include_directories: '../../support')
preload_allocator = shared_library('watched-allocator', 'watched_allocator.c')
preload_tests = executable(
  'preload-tests',
  files(
    'allocator.c',
    'bypass.c',
    'children.c',
    'deferral.c',
    'descriptors.c',
    'direct_basics.c',
    'direct_processes.c',
    'endings.c',
    'epoll.c',
    'exec.c',
    'fixtures.c',
    'forks.c',
    'kernel_paths.c',
    'limits.c',
    'main.c',
    'mock_peer.c',
    'moves.c',
    'numbers.c',
    'ordinary.c',
    'rsocket_peers.c',
    'servers.c',
    'settings.c',
    'signals.c',
    'sockets.c',
    'strangers.c',
    'transfers.c',
    'transport.c',
    'waiters.c',
    'waits.c',
  ),
  c_args: [
    '-DANSWER="@0@"'.format(preload_answer.full_path()),
    '-DWATCHED_ALLOCATOR="@0@"'.format(preload_allocator.full_path()),
    '-DFIRST_CALLS="@0@"'.format(preload_first_calls.full_path()),
  ],
  include_directories: rdmacm_includes,
  dependencies: [test_support_dep, rdmacm_dep, preload_helpers_dep],
  link_with: preload_allocator,
  override_options: ['optimization=0'],
)

foreach name, run : { 'calls': ['default', 'guest'], 'calls-newest': ['newest', 'matrix'] }
  test(
    'preload-' + name,
    guest_run,
    args: [
      ['--kernel', run[0], '--time-limit', '900', '--fabric', 'ib', '--'],
      [files('all'), preload_lib, preload_tests],
    ],
    depends: [preload_answer, preload_first_calls],
    priority: 50,
    suite: run[1],
    timeout: 1500,
  )
endforeach

