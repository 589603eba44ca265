test(
  'packaging',
  find_program('run'),
  priority: 95,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1800,
)
