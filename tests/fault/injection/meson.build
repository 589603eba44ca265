# Puts the interposer of injection.h into an executable, in front of any build of the library.
injection_dep = declare_dependency(
  link_whole: static_library(
    'injection',
    files('interpose_kernel.c', 'interpose_verbs.c', 'interposer.c'),
    dependencies: test_support_needs,
  ),
  include_directories: include_directories('.'),
  dependencies: [test_support_needs, cc.find_library('dl', required: false)],
)

injected_test_sources = files(
  'commands.c',
  'devices.c',
  'ece.c',
  'events.c',
  'fake_devices.c',
  'fake_services.c',
  'fake_xrc.c',
  'helpers.c',
  'main.c',
  'names.c',
  'node.c',
  'services.c',
  'verbs.c',
  'xrc.c',
)
injected_tests = executable(
  'injected-tests',
  injected_test_sources,
  dependencies: [injection_dep, test_support_dep, rdmacm_dep],
)
injected_tests_sanitized = executable(
  'injected-tests-sanitized',
  injected_test_sources,
  dependencies: [injection_dep, test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

# The checkers share a boot. Valgrind leaves out the suites that fork, since it would translate
# the code anew for each test.
injected_under_checkers = '"$1" "$2" --skip node --skip devices && "$3" roce,ib "$4" "$5"'
injected_runs = {
  'injected': ['--', on_fabrics, 'roce,ib', injected_tests],
  'injected-checkers': [
    ['--kernel', 'newest', '--', 'sh', '-c', injected_under_checkers, 'sh'],
    [with_valgrind, injected_tests, on_fabrics, with_sanitizers, injected_tests_sanitized],
  ],
}
foreach name, arguments : injected_runs
  test(
    name,
    guest_run,
    args: ['--time-limit', '900', arguments],
    priority: name == 'injected-checkers' ? 60 : 0,
    suite: 'guest',
    timeout: 1500,
  )
endforeach
