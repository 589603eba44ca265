rdmacm_sources = files(
  'acm.c',
  'acm_socket.c',
  'acm_thread.c',
  'acm_wire.c',
  'addrinfo.c',
  'addrinfo_list.c',
  'addrinfo_route.c',
  'call.c',
  'channel.c',
  'conn_param.c',
  'connect.c',
  'cq.c',
  'device.c',
  'ece.c',
  'endpoint.c',
  'event.c',
  'event_text.c',
  'follow_up.c',
  'group.c',
  'id.c',
  'id_api.c',
  'ip_header.c',
  'kern_attr.c',
  'local_path.c',
  'lookup.c',
  'loopback.c',
  'migrate.c',
  'multicast.c',
  'notice.c',
  'option.c',
  'path.c',
  'path_cache.c',
  'port.c',
  'post.c',
  'qkey.c',
  'qp.c',
  'qp_state.c',
  'query.c',
  'request.c',
  'resolve.c',
  'route.c',
  'route_cache.c',
  'route_job.c',
  'service.c',
  'settings.c',
  'shared_query.c',
  'siw_offset.c',
  'sockaddr.c',
  'srq.c',
  'ucma.c',
  'ucma_layout.c',
  'ucma_node.c',
  'wait.c',
  'rsocket/address.c',
  'rsocket/api.c',
  'rsocket/api_io.c',
  'rsocket/call.c',
  'rsocket/config.c',
  'rsocket/cursor.c',
  'rsocket/dgram.c',
  'rsocket/dgram_peer.c',
  'rsocket/dgram_qp.c',
  'rsocket/dgram_wire.c',
  'rsocket/epoll.c',
  'rsocket/exit.c',
  'rsocket/flow.c',
  'rsocket/host.c',
  'rsocket/iomap.c',
  'rsocket/link.c',
  'rsocket/link_io.c',
  'rsocket/option.c',
  'rsocket/poll.c',
  'rsocket/region.c',
  'rsocket/socket.c',
  'rsocket/steward.c',
  'rsocket/stream.c',
  'rsocket/stream_close.c',
  'rsocket/stream_connect.c',
  'rsocket/stream_io.c',
  'rsocket/stream_listen.c',
  'rsocket/stream_ops.c',
  'rsocket/stream_wait.c',
  'rsocket/table.c',
  'rsocket/thread_watcher.c',
  'rsocket/watch.c',
  'rsocket/watcher.c',
  'rsocket/wire.c',
  'util/api.c',
  'util/fd.c',
  'util/fd_map.c',
  'util/fork.c',
  'util/lock.c',
  'util/selection.c',
  'util/text.c',
  'util/thread.c',
  'util/trace.c',
  'util/trace_file.c',
  'util/worker.c',
)
rdmacm_includes = [include_directories('.'), public_includes]
rdmacm_c_args = strict_warnings + ['-fvisibility=hidden', '-DRDMA_CMA_NO_INLINE']

# Compiled once for both libraries. Unit tests link this to reach the internal functions.
rdmacm_internal = static_library(
  'rdmacm-internal',
  rdmacm_sources,
  c_args: rdmacm_c_args,
  include_directories: rdmacm_includes,
  dependencies: [ibverbs_dep, threads_dep],
  pic: true,
  override_options: ['b_lto=false'],
)

version_script = meson.current_source_dir() / 'librdmacm.map'
rdmacm_lib = shared_library(
  'rdmacm',
  link_whole: rdmacm_internal,
  # nodelete: the library's threads may still be running when the program calls dlclose().
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  dependencies: [ibverbs_dep, threads_dep],
  soversion: '1',
  version: '1.5.0',
  install: true,
)

# In an archive the internal names would clash with the program's, so the objects are merged into
# one in which those names are local.
merged_object = custom_target(
  'rdmacm-merged.o',
  input: rdmacm_internal,
  output: 'rdmacm-merged.o',
  command: [
    cc.cmd_array(),
    get_option('c_link_args'),
    ['-r', '-nostdlib', '-o', '@OUTPUT@'],
    ['-Wl,--force-group-allocation,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
  ],
)
sealed_object = custom_target(
  'rdmacm.o',
  input: merged_object,
  output: 'rdmacm.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
rdmacm_static = static_library('rdmacm', sealed_object, install: true)

rdmacm_dep = declare_dependency(
  link_with: rdmacm_lib,
  include_directories: public_includes,
  dependencies: ibverbs_dep,
)
rdmacm_static_dep = declare_dependency(
  link_with: rdmacm_static,
  include_directories: public_includes,
  dependencies: [ibverbs_dep, threads_dep],
)

subdir('preload')
if get_option('sim')
  subdir('sim')
endif
