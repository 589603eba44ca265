measure_dep = declare_dependency(
  link_with: static_library('measure', 'measure.c'),
  dependencies: [threads_dep, cc.find_library('dl', required: false)],
)

# The programs that measures.py names.
bench_sources = {
  'connections': ['connections.c', 'pair.c'],
  'ids': ['ids.c'],
  'messages': ['messages.c'],
  'polling': ['polling.c'],
  'streams': ['streams.c', 'stream_ends.c'],
  'traffic': ['traffic.c', 'stream_ends.c'],
  'threads': ['threads.c', 'pair.c'],
}
bench_programs = [rdmacm_lib, preload_lib] + (get_option('sim') ? [rdma_sim, sim_lib] : [])
foreach name, sources : bench_sources
  bench_programs += executable(name, sources, dependencies: [measure_dep, rdmacm_dep])
endforeach
bench_programs += executable('preload', 'preload.c', dependencies: measure_dep)
bench_programs += executable(
  'preloaded-messages',
  'messages.c',
  c_args: '-DPLAIN_SOCKETS',
  dependencies: measure_dep,
)
untraced_lib = shared_library(
  'rdmacm-untraced',
  rdmacm_sources,
  c_args: [rdmacm_c_args, '-DWITHOUT_TRACE_POINTS'],
  include_directories: rdmacm_includes,
  link_args: '-Wl,--version-script=' + version_script,
  dependencies: [ibverbs_dep, threads_dep],
  build_by_default: false,
)
alias_target('bench-programs', bench_programs, untraced_lib)

bench_env = { 'PYTHONDONTWRITEBYTECODE': '1' }
test('bench-arithmetic', find_program('test_driver.py'), env: bench_env, suite: ['host', 'quick'])
test(
  'bench-counts',
  find_program('test_counts.py'),
  args: meson.project_build_root(),
  depends: bench_programs,
  env: bench_env,
  suite: 'guest',
  timeout: 900,
)

if get_option('sim')
  test(
    'bench-on-simulator',
    find_program('test_native.py'),
    args: meson.project_build_root(),
    depends: bench_programs,
    env: bench_env,
    suite: 'sim',
    timeout: 600,
  )
  sim_speed = executable('sim-speed', 'sim_speed.c', dependencies: rdmacm_dep)
  test('sim-speed-runs', rdma_sim, args: ['--', sim_speed, '--quick'], suite: 'sim', timeout: 120)
  benchmark('sim-speed', rdma_sim, args: ['--', sim_speed], timeout: 300)
endif
