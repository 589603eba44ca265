preload_sources = files(
  'carrier.c',
  'client.c',
  'conduit.c',
  'exec.c',
  'fork_mode.c',
  'handover.c',
  'listener.c',
  'member.c',
  'mirror.c',
  'object.c',
  'policy.c',
  'real.c',
  'rules.c',
  'wrap_epoll.c',
  'wrap_fd.c',
  'wrap_file.c',
  'wrap_io.c',
  'wrap_poll.c',
  'wrap_socket.c',
  'wrap_user.c',
)
preload_dir = get_option('libdir') / 'rsocket'
preload_script = meson.current_source_dir() / 'preload.map'

# It has its own copies of the few helpers that it uses, and reaches rsockets as any program does.
preload_lib = shared_module(
  'rspreload',
  preload_sources,
  # Either of these would rename or inline the functions that it defines.
  c_args: rdmacm_c_args + ['-U_FILE_OFFSET_BITS', '-U_TIME_BITS', '-U_FORTIFY_SOURCE'],
  include_directories: rdmacm_includes,
  objects: rdmacm_internal.extract_objects(
    'settings.c',
    'sockaddr.c',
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
  ),
  link_args: ['-Wl,--version-script=' + preload_script, '-Wl,-z,nodelete,-z,now'],
  link_depends: preload_script,
  dependencies: [rdmacm_dep, threads_dep, cc.find_library('dl', required: false)],
  install: true,
  install_dir: preload_dir,
  # Upstream's librdmacm lacks calls that it needs.
  install_rpath: '$ORIGIN/..',
)
foreach suffix : ['1', '1.0.0']
  install_symlink('librspreload.so.' + suffix, install_dir: preload_dir, pointing_to: 'librspreload.so')
endforeach
