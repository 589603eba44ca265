link_sender = executable(
  'link-sender',
  'sender.c',
  include_directories: rdmacm_includes,
  dependencies: ibverbs_dep,
)

test(
  'sim-links',
  find_program('test_faults.py'),
  args: [sim_parts, '--probe', link_sender],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  protocol: 'tap',
  suite: 'sim',
  timeout: 300,
)

test(
  'sim-capture',
  find_program('test_capture.py'),
  args: [sim_parts, '--probe', link_sender],
  depends: examples,
  env: {'PYTHONDONTWRITEBYTECODE': '1', 'EXAMPLES': examples_dir},
  protocol: 'tap',
  suite: 'sim',
  timeout: 600,
)

test(
  'sim-capture-against-soft-roce',
  find_program('test_soft_roce.py'),
  args: [rdma_sim, examples_dir / 'rping'],
  depends: [sim_lib, examples],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  suite: 'guest',
  timeout: 600,
)
