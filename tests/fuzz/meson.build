fuzz_sources = files(
  '../../librdmacm/common/acm_wire.c',
  '../../librdmacm/common/ip_header.c',
  '../../librdmacm/cm/wire/path.c',
  '../../librdmacm/rsocket/proto/dgram_wire.c',
  '../../librdmacm/rsocket/proto/flow.c',
  '../../librdmacm/rsocket/proto/wire.c',
  '../../librdmacm/common/sockaddr.c',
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
