compare_scenarios = executable(
  'scenarios',
  '../../support/simulator.c',
  'acm.c',
  'addresses.c',
  'addrinfo.c',
  'blocking.c',
  'connections.c',
  'datagrams.c',
  'deliberate.c',
  'describe.c',
  'fixture.c',
  'loopback.c',
  'main.c',
  'misuse.c',
  'native.c',
  'queues.c',
  'synchronous.c',
  dependencies: [transcript_dep, rdmacm_dep, threads_dep, cc.find_library('dl', required: false)],
)

compare_env = { 'PYTHONDONTWRITEBYTECODE': '1' }

test(
  'compare-rules',
  find_program('test_transcripts.py'),
  env: compare_env,
  suite: ['host', 'quick'],
)

test(
  'compare',
  find_program('compare.py'),
  args: [
    get_option('sim') ? ['--simulator', rdma_sim] : [],
    [compare_scenarios, rdmacm_lib, meson.current_build_dir() / 'transcripts'],
    ['roce', 'iwarp', 'ib', 'ibacm'],
  ],
  depends: get_option('sim') ? sim_lib : [],
  env: compare_env,
  protocol: 'tap',
  suite: 'guest',
  priority: 50,
  timeout: 1200,
)
