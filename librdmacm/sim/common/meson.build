sim_common_sources = files(
  'caller.c',
  'sockets.c',
  'topology.c',
)
