sim_cm_tests = executable(
  'sim-cm-tests',
  files('../../cm/helpers.c', 'babble.c', 'clients.c', 'faults.c', 'main.c', 'session.c'),
  include_directories: rdmacm_includes,
  objects: [rdma_sim.extract_objects('caller.c', 'sockets.c'), sim_helpers],
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)

# The launcher, and so the fabric, under ASan and UBSan. It preloads the ordinary library.
rdma_sim_sanitized = executable(
  'rdma-sim-sanitized',
  [sim_shared_sources, sim_fabric_sources, sim_launcher_sources],
  c_args: rdmacm_c_args + [
    '-DINSTALLED_LIBDIR="."',
    '-DSIMULATOR_LIBRARY="../../../librdmacm/sim/librdma-sim.so"',
    '-DSIMULATOR_VERSION="sanitized"',
  ],
  include_directories: rdmacm_includes,
  objects: sim_helpers,
  dependencies: [
    ibverbs_dep.partial_dependency(compile_args: true, includes: true),
    threads_dep,
    sanitizer_dep,
  ],
  override_options: ['optimization=0'],
)
