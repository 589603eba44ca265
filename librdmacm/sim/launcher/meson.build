sim_launcher_sources = files(
  'capture.c',
  'command.c',
  'control.c',
  'environment.c',
  'guest.c',
  'host.c',
  'main.c',
  'options.c',
  'reference.c',
)
