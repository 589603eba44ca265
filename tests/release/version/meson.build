test(
  'version',
  find_program('run'),
  args: [meson.project_version(), rdmacm_lib, programs],
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 120,
)
