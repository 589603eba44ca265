sim_shared_sources = files(
  'caller.c',
  'sockets.c',
  'topology.c',
)
sim_fabric_sources = files(
  'fabric/acm.c',
  'fabric/acm_answer.c',
  'fabric/addresses.c',
  'fabric/board.c',
  'fabric/cm.c',
  'fabric/cm/address.c',
  'fabric/cm/bind.c',
  'fabric/cm/cause.c',
  'fabric/cm/channel.c',
  'fabric/cm/command.c',
  'fabric/cm/connection.c',
  'fabric/cm/event.c',
  'fabric/cm/exchange.c',
  'fabric/cm/groups.c',
  'fabric/cm/handles.c',
  'fabric/cm/id.c',
  'fabric/cm/lifetime.c',
  'fabric/cm/listener.c',
  'fabric/cm/lookup.c',
  'fabric/cm/multicast.c',
  'fabric/cm/network.c',
  'fabric/cm/option.c',
  'fabric/cm/path.c',
  'fabric/cm/port_space.c',
  'fabric/cm/qp_attr.c',
  'fabric/cm/query.c',
  'fabric/cm/request.c',
  'fabric/cm/route.c',
  'fabric/control.c',
  'fabric/devices.c',
  'fabric/faults.c',
  'fabric/loop.c',
  'fabric/machine.c',
  'fabric/ports.c',
  'fabric/script.c',
  'fabric/server.c',
  'fabric/status.c',
)
sim_launcher_sources = files(
  'launcher/command.c',
  'launcher/control.c',
  'launcher/environment.c',
  'launcher/hold.c',
  'launcher/main.c',
  'launcher/options.c',
)
sim_preload_sources = files(
  'preload/cm_device.c',
  'preload/session.c',
  'preload/wrap_acm.c',
  'preload/wrap_cm.c',
  'preload/wrap_interfaces.c',
  'preload/wrap_stat.c',
)
sim_verbs_sources = files(
)

# Both have their own copies of the few helpers that they use. Neither links librdmacm.
sim_helpers = rdmacm_internal.extract_objects(
  'ip_header.c',
  'sockaddr.c',
  'util/api.c',
  'util/fd.c',
  'util/fork.c',
  'util/lock.c',
  'util/text.c',
  'util/thread.c',
  'util/trace.c',
  'util/trace_file.c',
)
sim_script = meson.current_source_dir() / 'sim.map'

sim_lib = shared_module(
  'rdma-sim',
  [sim_shared_sources, sim_preload_sources, sim_verbs_sources],
  # Either of these would rename or inline the functions that it defines.
  c_args: rdmacm_c_args + ['-U_FILE_OFFSET_BITS', '-U_TIME_BITS', '-U_FORTIFY_SOURCE'],
  include_directories: rdmacm_includes,
  objects: sim_helpers,
  link_args: ['-Wl,--version-script=' + sim_script, '-Wl,-z,nodelete,-z,now,-z,defs'],
  link_depends: sim_script,
  dependencies: [
    ibverbs_dep.partial_dependency(compile_args: true, includes: true),
    threads_dep,
    cc.find_library('dl', required: false),
  ],
  install: true,
  install_dir: get_option('libdir') / 'rdma-sim',
)

rdma_sim = executable(
  'rdma-sim',
  [sim_shared_sources, sim_fabric_sources, sim_launcher_sources],
  c_args: rdmacm_c_args + [
    '-DINSTALLED_LIBDIR="@0@"'.format(bindir_to_libdir),
    '-DSIMULATOR_LIBRARY="librdma-sim.so"',
    '-DSIMULATOR_VERSION="@0@"'.format(meson.project_version()),
  ],
  include_directories: rdmacm_includes,
  objects: sim_helpers,
  dependencies: [ibverbs_dep.partial_dependency(compile_args: true, includes: true), threads_dep],
  install: true,
)
