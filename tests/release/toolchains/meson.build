libc_calls = executable(
  'libc-calls',
  'libc_calls.c',
  include_directories: rdmacm_includes,
  dependencies: [threads_dep, cc.find_library('dl', required: false)],
)
test(
  'libc-calls',
  libc_calls,
  depends: [preload_lib, sim_lib],
  env: {'LD_PRELOAD': preload_lib.full_path() + ' ' + sim_lib.full_path()},
  suite: ['host', 'quick'],
)

toolchains_run = find_program('run')
foreach toolchain : ['aarch64', 'debian-13', 'glibc-2.34', 'i386', 'musl', 'rhel-8', 's390x', 'too-old']
  test(
    'toolchain-' + toolchain,
    toolchains_run,
    args: [toolchain, meson.project_build_root()],
    depends: [rdmacm_lib, preload_lib, sim_lib, libc_calls],
    priority: 40,
    protocol: 'tap',
    suite: 'matrix',
    timeout: 1800,
  )
endforeach

test(
  'isolation',
  guest_run,
  args: ['--fabric', 'ib', '--', files('isolation'), examples_dir],
  depends: examples,
  protocol: 'tap',
  suite: 'matrix',
  timeout: 400,
)
