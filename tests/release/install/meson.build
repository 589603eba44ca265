test(
  'install',
  find_program('from-git'),
  priority: 50,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1200,
)
