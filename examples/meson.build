example_helpers = static_library(
  'example_helpers',
  'address.c',
  'async_ep.c',
  'attempt.c',
  'batch.c',
  'cli.c',
  'endpoint.c',
  'files.c',
  'ibacm.c',
  'json.c',
  'measure.c',
  'pingpong.c',
  'sock.c',
  c_args: strict_warnings,
  dependencies: rdmacm_dep,
)

example_sources = {
  'cmtime': files(
    'timing/control.c',
    'timing/group.c',
    'timing/main.c',
    'timing/pair.c',
    'timing/sockets.c',
    'timing/steps.c',
  ),
  'rcopy': files(
    'copy/client.c',
    'copy/main.c',
    'copy/progress.c',
    'copy/server.c',
    'copy/temp_file.c',
  ),
  'rdma_addrinfo': files(
    'addrinfo/decode.c',
    'addrinfo/main.c',
    'addrinfo/print_json.c',
    'addrinfo/print_text.c',
  ),
  'rdma_doctor': files(
    'doctor/connection.c',
    'doctor/destination.c',
    'doctor/devices.c',
    'doctor/footprint.c',
    'doctor/ibacm.c',
    'doctor/interface.c',
    'doctor/kernel.c',
    'doctor/main.c',
    'doctor/memlock.c',
    'doctor/netlink.c',
    'doctor/port_list.c',
    'doctor/ports.c',
    'doctor/print_json.c',
    'doctor/print_text.c',
    'doctor/report.c',
    'doctor/route.c',
    'doctor/settings.c',
  ),
  'rdma_selftest': files(
    'selftest/checks.c',
    'selftest/client.c',
    'selftest/connected.c',
    'selftest/datagrams.c',
    'selftest/facts.c',
    'selftest/lockstep.c',
    'selftest/main.c',
    'selftest/ports.c',
    'selftest/print.c',
    'selftest/protocol.c',
    'selftest/rsockets.c',
    'selftest/schedule.c',
    'selftest/server.c',
    'selftest/side.c',
    'selftest/tasks.c',
  ),
  'rdma_stat': files(
    'stat/filter.c',
    'stat/format.c',
    'stat/main.c',
    'stat/print_json.c',
    'stat/print_prometheus.c',
    'stat/print_text.c',
    'stat/process.c',
    'stat/sample.c',
    'stat/tcp.c',
  ),
}

# rdma_doctor checks the settings with the libraries' own parsers.
settings_parsers = static_library(
  'settings_parsers',
  '../librdmacm/preload/base/policy.c',
  '../librdmacm/preload/base/rules.c',
  '../librdmacm/rsocket/core/config.c',
  '../librdmacm/rsocket/proto/wire.c',
  c_args: rdmacm_c_args,
  include_directories: rdmacm_includes,
  link_with: common_lib,
  dependencies: common_deps,
)
example_libs = {'rdma_doctor': settings_parsers}

# Outside the system's library directory the loader would find the distribution's library, or none.
examples_rpath = '$ORIGIN' / bindir_to_libdir
full_libdir = get_option('prefix') / get_option('libdir')
is_multiarch = fs.parent(full_libdir) == '/usr/lib' and fs.name(full_libdir).contains('-linux-')
if is_multiarch or full_libdir in ['/usr/lib', '/usr/lib32', '/usr/lib64', '/usr/libx32']
  examples_rpath = ''
endif

examples = []
foreach name : [
  'cmtime',
  'mckey',
  'rcopy',
  'rdma_addrinfo',
  'rdma_client',
  'rdma_doctor',
  'rdma_selftest',
  'rdma_server',
  'rdma_stat',
  'rdma_xclient',
  'rdma_xserver',
  'riostream',
  'rping',
  'rstream',
  'ucmatose',
  'udaddy',
  'udpong',
]
  examples += executable(
    name,
    example_sources.get(name, name + '.c'),
    c_args: strict_warnings,
    include_directories: rdmacm_includes,
    link_with: [example_helpers, example_libs.get(name, [])],
    dependencies: [rdmacm_dep, threads_dep],
    install: true,
    install_rpath: examples_rpath,
  )
endforeach

# It links no RDMA library, so that nothing but the command loads one.
if is_glibc
  rdma_run = executable(
    'rdma_run',
    files('run/environment.c', 'run/main.c', 'run/program.c'),
    c_args: strict_warnings + ['-DINSTALLED_LIBDIR="@0@"'.format(bindir_to_libdir)],
    include_directories: public_includes,
    dependencies: ibverbs_dep.partial_dependency(compile_args: true, includes: true),
    link_depends: preload_lib,
    install: true,
  )
  examples += rdma_run
endif
examples_dir = meson.current_build_dir()
