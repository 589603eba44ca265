unit_tests = executable(
  'unit',
  files(
    '../../librdmacm/preload/base/rules.c',
    'acm_wire.c',
    'conn_param.c',
    'conversion.c',
    'event_loop.c',
    'fake_qp.c',
    'ip_header.c',
    'main.c',
    'no_device.c',
    'path.c',
    'preload_rules.c',
    'rsocket_address.c',
    'rsocket_config.c',
    'rsocket_cursor.c',
    'rsocket_dgram_wire.c',
    'rsocket_flow.c',
    'rsocket_pair.c',
    'rsocket_qp.c',
    'rsocket_spin.c',
    'rsocket_wire.c',
    'settings.c',
    'sockaddr.c',
    'stream_end.c',
    'timer_heap.c',
    'verbs_errors.c',
  ),
  include_directories: rdmacm_includes,
  link_with: rdmacm_internal,
  dependencies: [check_dep, ibverbs_dep, threads_dep],
)
test('unit', unit_tests, suite: 'host', env: {'CK_FORK': 'yes'})

region_tests = executable(
  'unit-region',
  'rsocket_region.c',
  include_directories: rdmacm_includes,
  link_with: rdmacm_internal,
  dependencies: [check_dep, ibverbs_dep, threads_dep],
)
test('unit-region', region_tests, suite: 'host')
