sim_launcher_sources = files(
  'command.c',
  'control.c',
  'environment.c',
  'main.c',
  'options.c',
  'reference.c',
)
