subdir('guest')
subdir('support')
subdir('examples')
