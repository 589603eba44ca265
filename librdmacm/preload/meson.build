preload_sources = files(
  '../rsocket/core/config.c',
  '../rsocket/proto/address.c',
  '../rsocket/proto/wire.c',
  'base/caller.c',
  'base/deferral.c',
  'base/epoll_set.c',
  'base/handlers.c',
  'base/heap.c',
  'base/hidden_fd.c',
  'base/object.c',
  'base/policy.c',
  'base/pool.c',
  'base/real.c',
  'base/rules.c',
  'base/shared.c',
  'base/silent_hosts.c',
  'direct/client.c',
  'direct/exec.c',
  'direct/handover.c',
  'direct/io.c',
  'direct/listener.c',
  'direct/options.c',
  'direct/registration.c',
  'direct/shadow.c',
  'direct/socket.c',
  'direct/transport.c',
  'direct/wait.c',
  'tcp/busy_poll.c',
  'tcp/call.c',
  'tcp/channels.c',
  'tcp/client_port.c',
  'tcp/counts.c',
  'tcp/engine.c',
  'tcp/epoll.c',
  'tcp/epoll_keys.c',
  'tcp/fast.c',
  'tcp/io.c',
  'tcp/io_uring.c',
  'tcp/kernel.c',
  'tcp/loop.c',
  'tcp/move.c',
  'tcp/poll.c',
  'tcp/progress.c',
  'tcp/proof.c',
  'tcp/rendezvous.c',
  'tcp/report.c',
  'tcp/return.c',
  'tcp/ring_io.c',
  'tcp/rings.c',
  'tcp/rings_open.c',
  'tcp/setup.c',
  'tcp/socket.c',
  'tcp/threads.c',
  'tcp/tracking.c',
  'tcp/transfer.c',
  'tcp/wakeup.c',
  'wrappers/conversion.c',
  'wrappers/epoll.c',
  'wrappers/exec.c',
  'wrappers/fd.c',
  'wrappers/file.c',
  'wrappers/io.c',
  'wrappers/malloc.c',
  'wrappers/mmap.c',
  'wrappers/options.c',
  'wrappers/poll.c',
  'wrappers/process.c',
  'wrappers/signal.c',
  'wrappers/socket.c',
  'wrappers/stdio.c',
  'wrappers/syscall.c',
  'wrappers/time64.c',
)
preload_dir = get_option('libdir') / 'rsocket'
preload_script = meson.current_source_dir() / 'preload.map'
preload_c_args = wrapper_c_args
if cc.sizeof('time_t', prefix: '#include <time.h>') > cc.sizeof('long')
  preload_c_args += '-DLIBRDMACM_HAS_TIME64'
endif
preload_link_args = [
  '-Wl,--version-script=' + preload_script,
  '-Wl,-z,nodelete,-z,now,-z,defs,-Bsymbolic-functions',
]
# Before glibc 2.34 the wrappers of POSIX AIO pass their calls on to librt, so it must be loaded.
if not cc.has_function('aio_read')
  preload_link_args += '-Wl,--no-as-needed,-lrt,--as-needed'
endif

# It reaches librdmacm as any program does, and has its own copy of the rsockets' settings.
preload_lib = shared_module(
  'rspreload',
  preload_sources,
  c_args: preload_c_args,
  include_directories: rdmacm_includes,
  link_with: common_for_wrappers_lib,
  link_args: preload_link_args,
  link_depends: preload_script,
  dependencies: [rdmacm_dep, threads_dep, cc.find_library('dl', required: false)],
  override_options: ['b_lto=false'],
  install: true,
  install_dir: preload_dir,
  # Upstream's librdmacm lacks calls that it needs.
  install_rpath: '$ORIGIN/..',
)
foreach suffix : ['1', '1.0.0']
  link = 'librspreload.so.' + suffix
  if meson.version().version_compare('>= 0.61.0')
    install_symlink(link, install_dir: preload_dir, pointing_to: 'librspreload.so')
  else
    make_link = 'ln -sf librspreload.so "$DESTDIR$0"'
    meson.add_install_script('sh', '-c', make_link, get_option('prefix') / preload_dir / link)
  endif
endforeach
