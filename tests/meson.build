subdir('guest')
subdir('support')
