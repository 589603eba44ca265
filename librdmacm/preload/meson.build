preload_sources = files(
	'../rsocket/core/config.c', '../rsocket/proto/address.c', '../rsocket/proto/wire.c',
	'base/caller.c', 'base/epoll_set.c', 'base/hidden_fd.c', 'base/object.c', 'base/policy.c',
	'base/pool.c', 'base/real.c', 'base/rules.c', 'base/shared.c', 'base/silent_hosts.c',
	'direct/client.c', 'direct/exec.c', 'direct/handover.c', 'direct/io.c', 'direct/listener.c',
	'direct/options.c', 'direct/registration.c', 'direct/shadow.c', 'direct/socket.c',
	'direct/transport.c', 'direct/wait.c', 'tcp/call.c', 'tcp/channels.c', 'tcp/counts.c',
	'tcp/engine.c', 'tcp/epoll.c', 'tcp/epoll_keys.c', 'tcp/io.c', 'tcp/io_uring.c',
	'tcp/kernel.c', 'tcp/last_thread.c', 'tcp/loop.c', 'tcp/move.c', 'tcp/poll.c',
	'tcp/progress.c', 'tcp/proof.c', 'tcp/rendezvous.c', 'tcp/return.c', 'tcp/ring_io.c',
	'tcp/rings.c', 'tcp/rings_open.c', 'tcp/setup.c', 'tcp/socket.c', 'tcp/tracking.c',
	'tcp/transfer.c', 'tcp/wakeup.c', 'wrappers/conversion.c', 'wrappers/epoll.c',
	'wrappers/exec.c', 'wrappers/fd.c', 'wrappers/file.c', 'wrappers/io.c', 'wrappers/mmap.c',
	'wrappers/options.c', 'wrappers/poll.c', 'wrappers/process.c', 'wrappers/socket.c',
	'wrappers/stdio.c', 'wrappers/syscall.c', ) preload_dir =
	get_option('libdir') / 'rsocket' preload_script =
		meson.current_source_dir() / 'preload.map'

#It reaches librdmacm as any program does, and has its own copy of the rsockets' settings.
		preload_lib = shared_module(
			'rspreload', preload_sources,
#Either of these would rename or inline the functions that it defines.
			c_args
			: rdmacm_c_args +
				  [ '-U_FILE_OFFSET_BITS', '-U_TIME_BITS', '-U_FORTIFY_SOURCE' ],
			  include_directories
			: rdmacm_includes, link_with
			: common_lib, link_args
			:
			[
				'-Wl,--version-script=' + preload_script,
				'-Wl,-z,nodelete,-z,now,-Bsymbolic-functions'
			],
			link_depends
			: preload_script, dependencies
			: [ rdmacm_dep, threads_dep,
			    cc.find_library('dl', required
					    : false) ],
			  install
			: true, install_dir
			: preload_dir,
#Upstream's librdmacm lacks calls that it needs.
			  install_rpath
			: '$ORIGIN/..', ) foreach suffix
    : [ '1', '1.0.0' ] install_symlink('librspreload.so.' + suffix, install_dir
				       : preload_dir, pointing_to
				       : 'librspreload.so') endforeach
