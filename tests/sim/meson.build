# Runs the other directories' test programs on the simulator.
sim_run = find_program('run')
sim_options = ['--simulator', rdma_sim]

# The guest's test programs. Each is in the suite `quick` on the fabrics that are named with it.
sim_programs = {
  'acm': [['--', acm_tests], []],
  'cm': [['--', cm_tests], ['ib']],
  'faults-and-clients': [['--', sim_cm_tests], ['ib', 'roce']],
  'fault-handling': [['--', fault_handling_tests], []],
  'native': [['--', native_tests], ['ib', 'roce']],
  'tcp-conformance': [['--', tcp_conformance_tests], []],
  'preload': [['--preload', preload_lib, '--', preload_tests], []],
  'preload-differential': [['--preload', preload_lib, '--', preload_differential], ['ib']],
  'rsocket': [['--', rsocket_tests], []],
  'trace': [['--', trace_tests], ['ib', 'roce']],
}
foreach fabric : ['ib', 'roce']
  foreach name, run : sim_programs
    test(
      'sim-@0@-@1@'.format(name, fabric),
      sim_run,
      args: [sim_options, '--fabric', fabric, run[0]],
      depends: [sim_lib, preload_answer, preload_endpoint, preload_first_calls],
      suite: fabric in run[1] ? ['sim', 'quick'] : 'sim',
      timeout: 400,
    )
  endforeach

  test(
    'sim-examples-' + fabric,
    sim_run,
    args: [sim_options, '--fabric', fabric, '--', files('../integration/examples/guest.sh'), examples_dir, fabric],
    depends: [sim_lib, examples, example_shims, raw_peer, tutorial_programs],
    protocol: 'tap',
    suite: 'sim',
    timeout: 400,
  )
endforeach

# Without the preload: what these suites expect of a moved connection is what TCP does.
test(
  'sim-preload-expectations',
  sim_run,
  args: [
    [sim_options, '--', 'env', 'RDMA_TEST_KERNEL_TCP=1', preload_tests],
    ['bypass', 'descriptors', 'endings', 'epoll', 'exec', 'forks', 'kernel_paths', 'limits', 'numbers'],
    ['servers', 'signals', 'transfers', 'waits'],
  ],
  depends: [sim_lib, preload_answer],
  suite: 'sim',
  timeout: 400,
)

# Runs on ib, which reaches the most code. Any finding ends the fabric, and so fails the test.
sim_findings = 'log_path="@0@"'.format(meson.current_build_dir() / 'finding')
test(
  'sim-fabric-sanitizers',
  sim_run,
  args: ['--simulator', rdma_sim_sanitized, '--fabric', 'ib', '--', sim_cm_tests],
  depends: sim_lib_copy,
  env: {'ASAN_OPTIONS': sim_findings + ':detect_leaks=0', 'UBSAN_OPTIONS': sim_findings},
  suite: 'sim',
  timeout: 400,
)

# The test `compare` also compares these transcripts with the guest's.
test(
  'sim-compare',
  find_program('../differential/upstream/compare.py'),
  args: [
    ['--no-guest', sim_options, compare_scenarios, rdmacm_lib],
    [meson.current_build_dir() / 'transcripts', 'roce', 'ib', 'ibacm'],
  ],
  depends: sim_lib,
  env: compare_env,
  protocol: 'tap',
  suite: ['sim', 'quick'],
  timeout: 400,
)
