verbs_own_sources = files(
  'completions.c',
  'datagrams.c',
  'describe.c',
  'differences.c',
  'expect.c',
  'extended.c',
  'faults.c',
  'fixture.c',
  'main.c',
  'mistakes.c',
  'objects.c',
  'peer.c',
  'peers.c',
  'protection.c',
  'queues.c',
  'regions.c',
  'rogues.c',
  'states.c',
  'transfers.c',
  'unreliable.c',
  'waiting.c',
  'windows.c',
  'xrc.c',
)
verbs_scenarios = executable(
  'verbs-scenarios',
  '../../../librdmacm/sim/common/sockets.c',
  '../../../librdmacm/sim/verbs/ring.c',
  '../../../librdmacm/common/fd.c',
  verbs_own_sources,
  include_directories: rdmacm_includes,
  dependencies: [transcript_dep, ibverbs_dep, threads_dep],
  override_options: ['optimization=0'],
)

test(
  'verbs',
  guest_run,
  args: ['--kernel', 'newest', '--fabric', 'roce', '--', on_fabrics, 'roce,ib', verbs_scenarios],
  priority: 40,
  suite: 'guest',
  timeout: 900,
)

if not get_option('sim')
  subdir_done()
endif

# With its own instrumented copy of the simulated libibverbs, which hides the preloaded one.
verbs_scenarios_sanitized = executable(
  'verbs-scenarios-sanitized',
  ['../../../librdmacm/sim/libc/usage.c', sim_verbs_sources, verbs_own_sources],
  c_args: rdmacm_c_args + verbs_c_args + ['-DWITHOUT_WRAPPERS'],
  include_directories: rdmacm_includes,
  objects: sim_lib.extract_objects(sim_common_sources, sim_session_sources),
  link_with: common_lib,
  dependencies: [transcript_dep, ibverbs_dep, threads_dep, sanitizer_dep],
  override_options: ['optimization=0'],
)

# Scenarios free nothing.
valgrind_scenarios = ['--leak-check=no', verbs_scenarios, '@(large/2|multicast/0|woken_peer/*)']
foreach name, run : {
  'ib': ['ib', verbs_scenarios],
  'roce-sanitized': ['roce', with_sanitizers, verbs_scenarios_sanitized],
  'valgrind': ['roce', with_valgrind, valgrind_scenarios],
}
  test(
    'sim-verbs-' + name,
    find_program('../../sim/run'),
    args: ['--simulator', rdma_sim, '--fabric', run],
    depends: sim_lib,
    suite: 'sim',
    timeout: 330,
  )
endforeach
