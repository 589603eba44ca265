test_support_sources = files('assertions.c', 'fabric.c', 'fixtures.c', 'runner.c')
test_support_c_args = ['-DBUILD_ROOT="@0@"'.format(meson.project_build_root())]
test_support_needs = [
  check_dep,
  ibverbs_dep,
  threads_dep,
  rdmacm_dep.partial_dependency(compile_args: true, includes: true),
]

# Links no librdmacm: name rdmacm_dep, or another build of the library, beside it.
test_support_dep = declare_dependency(
  link_with: static_library(
    'test-support',
    test_support_sources,
    c_args: test_support_c_args,
    dependencies: test_support_needs,
  ),
  include_directories: include_directories('.'),
  dependencies: test_support_needs,
)
