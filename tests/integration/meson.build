# The products through their public interfaces, on the guest's kernel or on the simulator.
subdir('examples')
subdir('cm')
subdir('programs')
subdir('acm')
subdir('native')
subdir('trace')
subdir('doctor')
subdir('rsocket')
subdir('preload')
subdir('preload-programs')
if get_option('sim')
  subdir('sim')
endif
