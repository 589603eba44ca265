guest_run = find_program('run')

guest_self_test = find_program('self-test')
foreach name, suite : {
  'backport': 'host',
  'bad-options': 'host',
  'cache': 'host',
  'count-instructions': 'guest',
  'early-data': 'guest',
  'fabrics': 'guest',
  'interrupt': 'guest',
  'kernel-oops': 'guest',
  'kernel-warning': 'guest',
  'passthrough': 'guest',
  'time-limit': 'guest',
}
  test('guest-run-' + name, guest_self_test, args: name, suite: suite, timeout: 600)
endforeach

subdir('fabric-test')
