test(
  'manual',
  find_program('test_manual.py'),
  args: ['--programs', programs, '--pages', man_pages],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 300,
)
