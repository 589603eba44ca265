sim_probe = executable('probe', 'probe.c', dependencies: [rdmacm_dep, threads_dep])
# What harness.py needs to make an installed copy.
sim_parts = ['--simulator', rdma_sim, '--library', sim_lib, '--rdmacm', rdmacm_lib]
sim_parts += ['--libdir', bindir_to_libdir, '--probe', sim_probe]

foreach name : ['launcher', 'control']
  test(
    'sim-' + name,
    find_program('test_@0@.py'.format(name)),
    args: sim_parts,
    env: {'PYTHONDONTWRITEBYTECODE': '1'},
    protocol: 'tap',
    suite: ['sim', 'quick'],
    timeout: 300,
  )
endforeach
subdir('cm')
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
