doctor_checks = ['python3', '-BEsS', files('main.py'), examples_dir]

test(
  'doctor-host',
  find_program('env'),
  args: [doctor_checks, 'host'],
  depends: examples,
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 120,
)

test(
  'doctor',
  guest_run,
  args: ['--time-limit', '900', '--fabric', 'none', '--', doctor_checks, 'none', 'roce', 'iwarp', 'ib'],
  depends: examples,
  protocol: 'tap',
  suite: 'guest',
  timeout: 1200,
)
