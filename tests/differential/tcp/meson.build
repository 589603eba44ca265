tcp_conformance_sources = files(
  'accept.c',
  'addresses.c',
  'arguments.c',
  'closing.c',
  'connect.c',
  'datagrams.c',
  'differences.c',
  'epoll.c',
  'fixture.c',
  'flags.c',
  'main.c',
  'net.c',
  'observe.c',
  'options.c',
  'peers.c',
  'poll.c',
  'signals.c',
  'threads.c',
  'timeouts.c',
  'transfer.c',
)
tcp_conformance_tests = executable(
  'tcp-conformance-tests',
  tcp_conformance_sources,
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)
tcp_conformance_tests_sanitized = executable(
  'tcp-conformance-tests-sanitized',
  tcp_conformance_sources,
  dependencies: [test_support_sanitized_dep, rdmacm_sanitized_dep],
  override_options: ['optimization=0'],
)

test(
  'tcp-conformance',
  guest_run,
  args: [
    ['--time-limit', '900', '--fabric', 'ib', '--'],
    ['sh', '-c', '"$1" "$2" && "$3" ib,roce,iwarp "$4"', 'sh'],
    [with_sanitizers, tcp_conformance_tests_sanitized, on_fabrics, tcp_conformance_tests],
  ],
  priority: 60,
  suite: 'guest',
  timeout: 1500,
)
