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
  'helpers.c',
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
  'srq.c',
  'startup.c',
  'synchronous.c',
  'threads.c',
  'verbs.c',
)
cm_tests = executable('cm-tests', cm_test_sources, dependencies: [test_support_dep, rdmacm_dep])
cm_tests_sanitized = executable(
  'cm-tests-sanitized',
  cm_test_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  # Quicker to compile. The library itself stays optimized.
  override_options: ['optimization=0'],
)

# A boot costs about as much as a plain run, so the fabrics share one where they can.
cm_runs = {
  'newest-roce': ['--kernel', 'newest', '--', cm_tests],
  'newest-iwarp': ['--kernel', 'newest', '--fabric', 'none', '--', on_fabrics, 'none,iwarp', cm_tests],
  'default': ['--fabric', 'none', '--', on_fabrics, 'none,roce,iwarp', cm_tests],
  'valgrind': ['--kernel', 'newest', '--', on_fabrics, 'roce,iwarp', with_valgrind, cm_tests],
  # Two CPUs let the threads really race.
  'sanitizers': ['--cpus', '2', '--', on_fabrics, 'roce,iwarp,none', with_sanitizers, cm_tests_sanitized],
}
foreach name, arguments : cm_runs
  test(
    'cm-' + name,
    guest_run,
    args: ['--time-limit', '900', arguments],
    suite: name == 'newest-roce' ? ['guest', 'quick'] : 'guest',
    timeout: 1500,
  )
endforeach
