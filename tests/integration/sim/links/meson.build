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
