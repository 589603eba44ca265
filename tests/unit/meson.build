unit_tests = executable(
  'unit',
  files(
    'acm_wire.c',
    'conn_param.c',
    'conversion.c',
    'ip_header.c',
    'main.c',
    'no_device.c',
    'path.c',
    'settings.c',
    'sockaddr.c',
  ),
  include_directories: rdmacm_includes,
  link_with: rdmacm_internal,
  dependencies: [check_dep, ibverbs_dep, threads_dep],
)
test('unit', unit_tests, suite: 'host', env: {'CK_FORK': 'yes'})
