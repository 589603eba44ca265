cm_test_sources = files(
  'addrinfo.c',
  'af_ib.c',
  'bind.c',
  'connect.c',
  'datagram.c',
  'depths.c',
  'devices.c',
  'ece.c',
  'endpoint.c',
  'events.c',
  'hotplug.c',
  'infiniband.c',
  'lifetimes.c',
  'main.c',
  'migrate.c',
  'misuse.c',
  'multicast.c',
  'no_device.c',
  'null.c',
  'options.c',
  'own_qp.c',
  'private_data.c',
  'qp.c',
  'resolve.c',
  'scale.c',
  'services.c',
  'srq.c',
  'startup.c',
  'synchronous.c',
  'threads.c',
  'user_events.c',
  'verbs.c',
  'xrc.c',
)
cm_tests = executable('cm-tests', cm_test_sources, dependencies: [test_support_dep, rdmacm_dep])
cm_tests_sanitized = executable(
  'cm-tests-sanitized',
  cm_test_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  # Quicker to compile. The library itself stays optimized.
  override_options: ['optimization=0'],
)

# Valgrind translates the code anew in each process, which costs more than the tests do. So it runs
# every suite on ib alone, and on iwarp those that reach the library's iWARP branches. RoCE has
# no branches of its own here; tests/fault/injection runs on it under Valgrind.
cm_under_valgrind = [
  ['sh', '-c', '"$@" && fabric run iwarp "$@" resolve connect private_data depths own_qp'],
  ['sh', with_valgrind, cm_tests],
]

# A boot costs about as much as a plain run, so the fabrics share one where they can.
cm_runs = {
  'newest-roce': ['--kernel', 'newest', '--', cm_tests],
  'newest-others': ['--kernel', 'newest', '--fabric', 'none', '--', on_fabrics, 'none,iwarp,ib', cm_tests],
  'default': ['--fabric', 'none', '--', on_fabrics, 'none,roce,iwarp,ib', cm_tests],
  'valgrind': ['--kernel', 'newest', '--fabric', 'ib', '--', cm_under_valgrind],
  # Two CPUs let the threads really race.
  'sanitizers': ['--cpus', '2', '--', on_fabrics, 'roce,iwarp,ib,none', with_sanitizers, cm_tests_sanitized],
}
cm_priorities = { 'valgrind': 100, 'default': 60, 'sanitizers': 60, 'newest-others': 40 }
foreach name, arguments : cm_runs
  test(
    'cm-' + name,
    guest_run,
    args: ['--time-limit', '900', arguments],
    priority: cm_priorities.get(name, 0),
    suite: name == 'newest-roce' ? ['guest', 'quick'] : 'guest',
    timeout: 1500,
  )
endforeach
