sim_session_sources = files('session.c')
sim_libc_sources = sim_session_sources + files(
  'cm_device.c',
  'sysfs/descriptor.c',
  'sysfs/lookup.c',
  'sysfs/tree.c',
  'sysfs/values.c',
  'sysfs/wrap_directory.c',
  'sysfs/wrap_open.c',
  'sysfs/wrap_path.c',
  'sysfs/wrap_search.c',
  'sysfs/wrap_stat.c',
  'usage.c',
  'wrap_acm.c',
  'wrap_cm.c',
  'wrap_interfaces.c',
  'wrap_netlink.c',
  'wrap_time64.c',
)
