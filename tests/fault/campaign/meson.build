campaign_node = executable(
  'campaign-node',
  files('connections.c', 'datagrams.c', 'ids.c', 'node.c', 'streams.c'),
  c_args: '-Wno-missing-field-initializers',
  include_directories: rdmacm_includes,
  dependencies: [rdmacm_dep, threads_dep],
)

test(
  'sim-campaign',
  find_program('campaign.py'),
  args: [rdma_sim, campaign_node, preload_lib],
  depends: sim_lib,
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  protocol: 'tap',
  suite: 'sim',
  timeout: 400,
)
