sim_probe = executable('probe', 'probe.c', dependencies: [rdmacm_dep, threads_dep])
sim_connections = executable('connections', 'connections.c', dependencies: rdmacm_dep)
# What harness.py needs to make an installed copy.
sim_parts = ['--simulator', rdma_sim, '--library', sim_lib, '--rdmacm', rdmacm_lib]
sim_parts += ['--libdir', bindir_to_libdir, '--probe', sim_probe, '--connections', sim_connections]

foreach name : ['launcher', 'control', 'sysfs', 'traffic']
  test(
    'sim-' + name,
    find_program('test_@0@.py'.format(name)),
    args: sim_parts,
    env: {'PYTHONDONTWRITEBYTECODE': '1'},
    protocol: 'tap',
    suite: ['sim', 'quick'],
    # Long enough for RDMA_TEST_CONNECTIONS=100000.
    timeout: name == 'traffic' ? 3000 : 300,
  )
endforeach

sim_mesh = executable('mesh', 'mesh.c', dependencies: rdmacm_dep)
test(
  'sim-hosts',
  find_program('test_hosts.py'),
  args: [
    [sim_parts, '--extra', sim_mesh, '--extra', preload_lib],
    ['--extra', examples_dir / 'rping', '--extra', examples_dir / 'udpong'],
  ],
  depends: examples,
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  protocol: 'tap',
  suite: 'sim',
  timeout: 400,
)

foreach fabric : ['ib', 'roce']
  sysfs_check = ['--fabric', fabric, '--', files('kernel-view'), examples_dir]
  test(
    'kernel-view-' + fabric,
    guest_run,
    args: sysfs_check,
    depends: examples,
    protocol: 'tap',
    suite: 'guest',
    timeout: 300,
  )
  test(
    'sim-kernel-view-' + fabric,
    find_program('../../sim/run'),
    args: ['--simulator', rdma_sim, sysfs_check],
    depends: [sim_lib, examples],
    protocol: 'tap',
    suite: 'sim',
    timeout: 300,
  )
endforeach

subdir('cm')
subdir('links')
subdir('verbs')

rping_with_asan = executable(
  'rping-with-asan',
  '../../../examples/rping.c',
  link_with: example_helpers,
  dependencies: [rdmacm_dep, threads_dep, sanitizer_dep],
)

test(
  'sim-programs',
  find_program('programs/all'),
  args: meson.project_build_root(),
  depends: [rdma_sim, sim_lib, rdmacm_lib, examples, example_shims, rping_with_asan],
  protocol: 'tap',
  suite: 'sim',
  timeout: 900,
)

test(
  'sim-newest-ucx',
  find_program('programs/newest-ucx'),
  args: meson.project_build_root(),
  depends: [rdma_sim, sim_lib, rdmacm_lib, examples, example_shims, rping_with_asan],
  protocol: 'tap',
  suite: 'matrix',
  timeout: 900,
)
