test(
  'packaging',
  find_program('run'),
  priority: 95,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1800,
)

test(
  'rpm',
  find_program('rpm'),
  args: meson.project_version(),
  protocol: 'tap',
  suite: 'matrix',
  timeout: 1200,
)

test('workflow', find_program('workflow'), protocol: 'tap', suite: 'matrix', timeout: 120)
