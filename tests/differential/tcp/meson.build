parity_sources = files(
  'accept.c',
  'addresses.c',
  'arguments.c',
  'closing.c',
  'connect.c',
  'datagrams.c',
  'differences.c',
  'epoll.c',
  'flags.c',
  'main.c',
  'net.c',
  'observe.c',
  'options.c',
  'peers.c',
  'poll.c',
  'rig.c',
  'signals.c',
  'threads.c',
  'timeouts.c',
  'transfer.c',
)
parity_tests = executable(
  'parity-tests',
  parity_sources,
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)
parity_tests_sanitized = executable(
  'parity-tests-sanitized',
  parity_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

test(
  'parity',
  guest_run,
  args: [
    ['--time-limit', '900', '--fabric', 'ib', '--'],
    ['sh', '-c', '"$1" "$2" && "$3" ib,roce,iwarp "$4"', 'sh'],
    [with_sanitizers, parity_tests_sanitized, on_fabrics, parity_tests],
  ],
  priority: 60,
  suite: 'guest',
  timeout: 1500,
)
