test(
  'run',
  find_program('unprivileged'),
  args: [rdma_run, preload_lib, rdmacm_lib, rdma_sim, bindir_to_libdir],
  depends: sim_lib,
  protocol: 'tap',
  suite: ['sim', 'quick'],
  timeout: 300,
)

list_objects = executable('list-objects', 'list_objects.c')
test(
  'run-privileged',
  guest_run,
  args: [
    ['--fabric', 'none', '--', files('privileged')],
    [rdma_run, preload_lib, rdmacm_lib, list_objects, bindir_to_libdir],
  ],
  protocol: 'tap',
  suite: 'guest',
  timeout: 600,
)
