common_sources = files(
  'acm_wire.c',
  'api.c',
  'cursor.c',
  'event_loop.c',
  'fd.c',
  'fd_map.c',
  'fork.c',
  'ip_header.c',
  'kern_attr.c',
  'last_thread.c',
  'lock.c',
  'mutex.c',
  'selection.c',
  'settings.c',
  'sockaddr.c',
  'stat.c',
  'text.c',
  'thread.c',
  'timer_heap.c',
  'trace.c',
  'trace_file.c',
  'verbs.c',
  'worker.c',
)

common_deps = [ibverbs_dep.partial_dependency(compile_args: true, includes: true), threads_dep]

# librdmacm, the preload and the simulator each link their own copy.
common_lib = static_library(
  'common',
  common_sources,
  c_args: rdmacm_c_args,
  include_directories: rdmacm_includes,
  dependencies: common_deps,
  pic: true,
)
# The wrappers' flags may change the size of time_t and off_t.
common_for_wrappers_lib = static_library(
  'common-for-wrappers',
  common_sources,
  c_args: wrapper_c_args,
  include_directories: rdmacm_includes,
  dependencies: common_deps,
  pic: true,
  override_options: ['b_lto=false'],
)
