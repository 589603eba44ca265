fuzz_sources = files(
  '../../librdmacm/acm_wire.c',
  '../../librdmacm/ip_header.c',
  '../../librdmacm/path.c',
  '../../librdmacm/rsocket/dgram_wire.c',
  '../../librdmacm/rsocket/flow.c',
  '../../librdmacm/rsocket/wire.c',
  '../../librdmacm/sockaddr.c',
  'rsocket.c',
  'target.c',
)
fuzz_seeded = executable(
  'fuzz-seeded',
  [fuzz_sources, 'seeded.c'],
  include_directories: rdmacm_includes,
  link_with: rdmacm_internal,
  dependencies: [ibverbs_dep, threads_dep, sanitizer_dep],
)
test('fuzz-seeded', fuzz_seeded, suite: 'host', timeout: 300)
