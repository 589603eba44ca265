sim_session_sources = files('session.c')
sim_libc_sources = sim_session_sources + files(
  'cm_device.c',
  'usage.c',
  'wrap_acm.c',
  'wrap_cm.c',
  'wrap_interfaces.c',
  'wrap_stat.c',
)
