sim_cm_tests = executable(
  'sim-cm-tests',
  files('clients.c', 'faults.c', 'fuzz.c', 'main.c', 'session.c'),
  include_directories: rdmacm_includes,
  objects: [rdma_sim.extract_objects(sim_common_sources)],
  link_with: common_lib,
  dependencies: [test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)

# The launcher, and so the fabric, under ASan and UBSan. It finds the library beside itself.
sim_lib_copy = custom_target(
  input: sim_lib,
  output: 'librdma-sim.so',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
)
rdma_sim_sanitized = executable(
  'rdma-sim-sanitized',
  [sim_common_sources, sim_daemon_sources, sim_launcher_sources],
  c_args: rdmacm_c_args + [
    '-DINSTALLED_LIBDIR="."',
    '-DSIMULATOR_LIBRARY="librdma-sim.so"',
    '-DSIMULATOR_VERSION="sanitized"',
  ],
  include_directories: rdmacm_includes,
  link_with: common_lib,
  dependencies: [
    ibverbs_dep.partial_dependency(compile_args: true, includes: true),
    threads_dep,
    sanitizer_dep,
  ],
  override_options: ['optimization=0'],
)
