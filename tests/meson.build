subdir('guest')
subdir('support')
subdir('examples')
subdir('unit')
