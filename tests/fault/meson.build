# How the library behaves when calls fail, resources run out, or signals and forks interrupt it.
subdir('injection')
subdir('handling')
subdir('exhaustion')
if get_option('sim')
  subdir('campaign')
endif
