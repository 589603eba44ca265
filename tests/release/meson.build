# Checks of what is shipped: the interface, the installed files, the packages and the documents.
subdir('abi')
subdir('completions')
subdir('docs')
subdir('install')
subdir('layers')
subdir('libibverbs')
subdir('manual')
subdir('packaging')
if get_option('sim')
  subdir('toolchains')
endif
subdir('version')
