test(
  'completions',
  find_program('run'),
  args: programs,
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 120,
)
