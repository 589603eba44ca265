stat_checks = ['python3', '-BEsS', files('checks.py'), examples_dir, rdmacm_lib, preload_lib]

test(
  'stat',
  guest_run,
  args: ['--fabric', 'none', '--', stat_checks, 'ib'],
  depends: examples,
  protocol: 'tap',
  suite: 'guest',
  timeout: 600,
)

if get_option('sim')
  test(
    'sim-stat',
    find_program('../../sim/run'),
    args: ['--simulator', rdma_sim, '--fabric', 'ib', '--', stat_checks, 'sim'],
    depends: [examples, sim_lib],
    protocol: 'tap',
    suite: 'sim',
    timeout: 300,
  )
endif
