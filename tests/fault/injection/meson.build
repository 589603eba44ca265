injection_test_sources = files(
  'cancellation.c',
  'commands.c',
  'devices.c',
  'ece.c',
  'events.c',
  'fake_devices.c',
  'fake_xrc.c',
  'helpers.c',
  'main.c',
  'names.c',
  'node.c',
  'services.c',
  'verbs.c',
  'xrc.c',
)
injection_tests = executable(
  'fault-injection-tests',
  injection_test_sources,
  dependencies: [injection_dep, test_support_dep, rdmacm_dep],
)
injection_tests_sanitized = executable(
  'fault-injection-tests-sanitized',
  injection_test_sources,
  dependencies: [injection_dep, test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

# The checkers share a boot. Valgrind leaves out the suites that fork, since it would translate
# the code anew for each test.
injection_under_checkers = '"$1" "$2" --skip node --skip devices && "$3" roce,ib "$4" "$5"'
injection_runs = {
  'fault-injection': ['--', on_fabrics, 'roce,ib', injection_tests],
  'fault-injection-checkers': [
    ['--kernel', 'newest', '--', 'sh', '-c', injection_under_checkers, 'sh'],
    [with_valgrind, injection_tests, on_fabrics, with_sanitizers, injection_tests_sanitized],
  ],
}
foreach name, arguments : injection_runs
  test(
    name,
    guest_run,
    args: ['--time-limit', '900', arguments],
    priority: name == 'fault-injection-checkers' ? 60 : 0,
    suite: 'guest',
    timeout: 1500,
  )
endforeach
