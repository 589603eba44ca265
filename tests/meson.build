add_test_setup('usual', exclude_suites: 'matrix', is_default: true)
add_test_setup('matrix')

# A directory may use the targets of those before it.
subdir('guest')
subdir('support')
subdir('unit')
subdir('fuzz')
subdir('differential')
subdir('release')
subdir('integration')
subdir('differential/preload')
subdir('fault')
subdir('integration/adapters')
subdir('model')
if get_option('sim')
  subdir('sim')
endif
subdir('bench')
