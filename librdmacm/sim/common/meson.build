sim_common_sources = files(
  'caller.c',
  'links.c',
  'sockets.c',
  'topology.c',
)
