test(
  'libibverbs-65',
  find_program('run'),
  args: meson.current_build_dir() / 'build',
  priority: 80,
  suite: 'matrix',
  timeout: 1800,
)
