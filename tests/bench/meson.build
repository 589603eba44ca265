sim_speed = executable('sim-speed', 'sim_speed.c', dependencies: rdmacm_dep)

test('sim-speed-runs', rdma_sim, args: ['--', sim_speed, '--quick'], suite: 'sim', timeout: 120)
benchmark('sim-speed', rdma_sim, args: ['--', sim_speed], timeout: 300)
