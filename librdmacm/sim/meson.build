sim_common_sources = files(
  'common/caller.c',
  'common/sockets.c',
  'common/topology.c',
)
sim_daemon_sources = files(
  'daemon/acm.c',
  'daemon/acm_answer.c',
  'daemon/addresses.c',
  'daemon/cm/address.c',
  'daemon/cm/bind.c',
  'daemon/cm/cause.c',
  'daemon/cm/channel.c',
  'daemon/cm/cm.c',
  'daemon/cm/command.c',
  'daemon/cm/connection.c',
  'daemon/cm/event.c',
  'daemon/cm/exchange.c',
  'daemon/cm/groups.c',
  'daemon/cm/handles.c',
  'daemon/cm/id.c',
  'daemon/cm/lifetime.c',
  'daemon/cm/listener.c',
  'daemon/cm/multicast.c',
  'daemon/cm/network.c',
  'daemon/cm/option.c',
  'daemon/cm/path.c',
  'daemon/cm/port_space.c',
  'daemon/cm/qp_attr.c',
  'daemon/cm/query.c',
  'daemon/cm/request.c',
  'daemon/cm/route.c',
  'daemon/cm/sidr.c',
  'daemon/control.c',
  'daemon/daemon.c',
  'daemon/devices.c',
  'daemon/faults.c',
  'daemon/host.c',
  'daemon/loop.c',
  'daemon/ports.c',
  'daemon/registry.c',
  'daemon/script.c',
  'daemon/status.c',
  'daemon/topology_page.c',
)
sim_launcher_sources = files(
  'launcher/command.c',
  'launcher/control.c',
  'launcher/environment.c',
  'launcher/main.c',
  'launcher/options.c',
  'launcher/reference.c',
)
sim_libc_sources = files(
  'libc/cm_device.c',
  'libc/session.c',
  'libc/wrap_acm.c',
  'libc/wrap_cm.c',
  'libc/wrap_interfaces.c',
  'libc/wrap_stat.c',
)
sim_verbs_sources = files(
  'verbs/ah.c',
  'verbs/context.c',
  'verbs/cq.c',
  'verbs/device.c',
  'verbs/doorbell.c',
  'verbs/engine.c',
  'verbs/event_queue.c',
  'verbs/grh.c',
  'verbs/mapping.c',
  'verbs/memory.c',
  'verbs/multicast.c',
  'verbs/poll.c',
  'verbs/poller.c',
  'verbs/post.c',
  'verbs/process.c',
  'verbs/qp.c',
  'verbs/qp_create.c',
  'verbs/qp_modify.c',
  'verbs/qp_table.c',
  'verbs/query.c',
  'verbs/receive_queue.c',
  'verbs/requester.c',
  'verbs/responder.c',
  'verbs/retry.c',
  'verbs/ring.c',
  'verbs/route.c',
  'verbs/shm_channel.c',
  'verbs/traffic.c',
  'verbs/unsupported.c',
)

# What the oldest supported libibverbs lacks.
verbs_c_args = []
verbs_header = {'prefix': '#include <infiniband/verbs.h>', 'dependencies': ibverbs_dep}
if not cc.has_member('struct ibv_device_attr_ex', 'phys_port_cnt_ex', kwargs: verbs_header)
  verbs_c_args += '-DLACKS_PHYS_PORT_CNT_EX'
endif
if not cc.has_type('enum ibv_fork_status', kwargs: verbs_header)
  verbs_c_args += '-DLACKS_FORK_STATUS'
endif

sim_script = meson.current_source_dir() / 'sim.map'

sim_lib = shared_module(
  'rdma-sim',
  [sim_common_sources, sim_libc_sources, sim_verbs_sources],
  c_args: wrapper_c_args + verbs_c_args,
  include_directories: rdmacm_includes,
  link_with: common_for_wrappers_lib,
  link_args: ['-Wl,--version-script=' + sim_script, '-Wl,-z,nodelete,-z,now,-z,defs'],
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
