selftest_shims = shared_module(
  'faulty_device',
  'faulty_device.c',
  name_prefix: '',
  dependencies: [
    rdmacm_dep.partial_dependency(includes: true),
    ibverbs_dep,
    cc.find_library('dl', required: false),
  ],
)
selftest_checks = ['python3', '-BEsS', files('main.py'), examples_dir, meson.current_build_dir()]

foreach name, run : { 'selftest': ['default', 'guest'], 'selftest-newest': ['newest', 'matrix'] }
  test(
    name,
    guest_run,
    args: [
      ['--kernel', run[0], '--time-limit', '1500', '--fabric', 'none', '--'],
      [selftest_checks, 'none', 'roce', 'iwarp', 'ib'],
    ],
    depends: [examples, selftest_shims],
    protocol: 'tap',
    suite: run[1],
    timeout: 1800,
  )
endforeach


if get_option('sim')
  test(
    'sim-selftest',
    find_program('../../sim/run'),
    args: ['--simulator', rdma_sim, '--fabric', 'ib', '--', selftest_checks, 'sim'],
    depends: [examples, selftest_shims, sim_lib],
    protocol: 'tap',
    suite: ['sim', 'quick'],
    timeout: 400,
  )
endif
