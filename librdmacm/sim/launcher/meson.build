sim_launcher_sources = files(
  'capture.c',
  'command.c',
  'control.c',
  'environment.c',
  'main.c',
  'options.c',
  'reference.c',
)
