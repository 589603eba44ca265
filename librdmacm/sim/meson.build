subdir('common')
subdir('daemon')
subdir('launcher')
subdir('libc')
subdir('verbs')

# What the oldest supported libibverbs lacks.
verbs_c_args = []
verbs_header = {'prefix': '#include <infiniband/verbs.h>', 'dependencies': ibverbs_dep}
if not cc.has_member('struct ibv_device_attr_ex', 'phys_port_cnt_ex', kwargs: verbs_header)
  verbs_c_args += '-DLACKS_PHYS_PORT_CNT_EX'
endif
if not cc.has_type('enum ibv_fork_status', kwargs: verbs_header)
  verbs_c_args += '-DLACKS_FORK_STATUS'
endif

# Vendors' libraries ask for the private version of their release. provider_abi.c has the same range.
private_versions = []
foreach tens : [2, 3, 4, 5, 6, 7, 8, 9]
  foreach ones : [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    private_versions += 'IBVERBS_PRIVATE_@0@@1@ { };'.format(tens, ones)
  endforeach
endforeach
sim_script = configure_file(
  input: 'sim.map',
  output: 'sim.map',
  configuration: {'PRIVATE_VERSIONS': '\n'.join(private_versions)},
)

# Its dlopen() must end in a jump, whatever the build's own flags are.
verbs_library_lib = static_library(
  'verbs-library',
  'libc/verbs_library.c',
  c_args: wrapper_c_args + ['-O2', '-foptimize-sibling-calls'],
  include_directories: rdmacm_includes,
  override_options: ['b_coverage=false', 'b_lto=false', 'b_sanitize=none'],
  pic: true,
)

sim_lib = shared_module(
  'rdma-sim',
  [sim_common_sources, sim_libc_sources, sim_verbs_sources, sim_verbs_wrapper_sources],
  c_args: wrapper_c_args + verbs_c_args,
  include_directories: rdmacm_includes,
  link_with: common_for_wrappers_lib,
  link_whole: verbs_library_lib,
  link_args: [
    '-Wl,--version-script=' + meson.current_build_dir() / 'sim.map',
    # The loader then takes this library for libibverbs, and never loads the real one.
    '-Wl,-soname,libibverbs.so.1',
    '-Wl,-z,nodelete,-z,now,-z,defs',
  ],
  link_depends: sim_script,
  dependencies: [
    ibverbs_dep.partial_dependency(compile_args: true, includes: true),
    threads_dep,
    cc.find_library('dl', required: false),
  ],
  override_options: ['b_lto=false'],
  install: true,
  install_dir: get_option('libdir') / 'rdma-sim',
)

rdma_sim = executable(
  'rdma-sim',
  [sim_common_sources, sim_daemon_sources, sim_launcher_sources],
  c_args: rdmacm_c_args + [
    '-DINSTALLED_LIBDIR="@0@"'.format(bindir_to_libdir),
    '-DSIMULATOR_LIBRARY="librdma-sim.so"',
    '-DSIMULATOR_VERSION="@0@"'.format(meson.project_version()),
  ],
  include_directories: rdmacm_includes,
  link_with: common_lib,
  dependencies: [ibverbs_dep.partial_dependency(compile_args: true, includes: true), threads_dep],
  install: true,
)
