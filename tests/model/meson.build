# Only the script looks for spin, so a build that runs other tests does not need it.
test(
  'preload-model',
  find_program('run'),
  protocol: 'tap',
  suite: 'host',
  timeout: 900,
)
