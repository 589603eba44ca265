# Puts the interposer of injection.h into an executable, in front of any build of the library.
injection_dep = declare_dependency(
  link_whole: static_library(
    'injection',
    files('interpose_kernel.c', 'interpose_verbs.c', 'interposer.c'),
    dependencies: test_support_needs,
  ),
  include_directories: include_directories('.'),
  dependencies: [test_support_needs, cc.find_library('dl', required: false)],
)

# Replaces malloc() in an executable; see allocator.h. It needs injection_dep for its header.
failing_allocator = files('allocator.c')
