verbs_scenarios = executable(
  'verbs-scenarios',
  '../compare/transcript.c',
  'completions.c',
  'datagrams.c',
  'describe.c',
  'differences.c',
  'expect.c',
  'main.c',
  'objects.c',
  'peers.c',
  'protection.c',
  'queues.c',
  'rig.c',
  'states.c',
  'transfers.c',
  dependencies: ibverbs_dep,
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
