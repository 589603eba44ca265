measure_dep = declare_dependency(
  link_with: static_library('measure', 'measure.c'),
  dependencies: [rdmacm_dep, threads_dep, cc.find_library('dl', required: false)],
)

# The programs that measures.py names.
bench_sources = {
  'ids': ['ids.c'],
  'polling': ['polling.c'],
}
bench_programs = [rdmacm_lib]
foreach name, sources : bench_sources
  bench_programs += executable(name, sources, dependencies: measure_dep)
endforeach
alias_target('bench-programs', bench_programs)

if get_option('sim')
  sim_speed = executable('sim-speed', 'sim_speed.c', dependencies: rdmacm_dep)
  test('sim-speed-runs', rdma_sim, args: ['--', sim_speed, '--quick'], suite: 'sim', timeout: 120)
  benchmark('sim-speed', rdma_sim, args: ['--', sim_speed], timeout: 300)
endif
