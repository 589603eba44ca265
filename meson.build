project(
  'rdma-cm',
  'c',
  version: '0.1.0',
  license: 'BSD-2-Clause',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')

# For the library and the examples. Tests get the compiler's usual warnings.
strict_warnings = cc.get_supported_arguments(
  '-Wcast-qual',
  '-Wformat=2',
  '-Wimplicit-fallthrough',
  '-Wmissing-declarations',
  '-Wmissing-prototypes',
  '-Wold-style-definition',
  '-Wpointer-arith',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
)

ibverbs_dep = dependency('libibverbs')
threads_dep = dependency('threads')

subdir('include')
subdir('librdmacm')
if get_option('examples')
  subdir('examples')
endif

check_dep = dependency('check', required: get_option('tests'))
if check_dep.found()
  subdir('tests')
endif
