fill_memlock = executable('fill-memlock', 'fill_memlock.c', dependencies: [rdmacm_dep, threads_dep])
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
  'doctor-and-trace',
  guest_run,
  args: [
    ['--time-limit', '1200', '--fabric', 'none', '--'],
    [doctor_checks, '--also', trace_tests, 'none', 'roce', 'iwarp', 'ib'],
  ],
  depends: [examples, fill_memlock],
  protocol: 'tap',
  suite: 'guest',
  timeout: 1500,
)
