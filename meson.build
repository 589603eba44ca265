project(
  'rdma-cm',
  'c',
  version: '0.2.0',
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

# The way from an installed program to the libraries; relative, so that an install can be moved.
fs = import('fs')
bindir_to_libdir = get_option('prefix') / get_option('libdir')
if not fs.is_absolute(get_option('bindir')) and not fs.is_absolute(get_option('libdir'))
  bindir_to_libdir = get_option('libdir')
  foreach level : get_option('bindir').split('/')
    if level not in ['', '.']
      bindir_to_libdir = '..' / bindir_to_libdir
    endif
  endforeach
endif

subdir('include')
subdir('librdmacm')

# Checks written for upstream compare against 1.<newest symbol version>.<its release>.
foreach name, version : { 'rdma-cm': meson.project_version(), 'librdmacm': '1.5.65.0' }
  configure_file(
    input: 'rdma-cm.pc.in',
    output: name + '.pc',
    configuration: {
      'name': name,
      'version': version,
      'prefix': get_option('prefix').replace(' ', '\\ '),
      'libdir': ('${prefix}' / get_option('libdir')).replace(' ', '\\ '),
      'includedir': ('${prefix}' / get_option('includedir')).replace(' ', '\\ '),
    },
    install_dir: get_option('libdir') / 'pkgconfig',
  )
  meson.override_dependency(
    name,
    declare_dependency(dependencies: rdmacm_dep, version: version),
    static: false,
  )
  meson.override_dependency(
    name,
    declare_dependency(dependencies: rdmacm_static_dep, version: version),
    static: true,
  )
endforeach

programs = get_option('sim') ? [rdma_sim] : []
if get_option('examples')
  subdir('examples')
  programs += examples
endif

subdir('docs/man')

# The manual refers to these pages. They need no tools, and keep their places for the links' sake.
if get_option('man').allowed()
  doc_dir = get_option('datadir') / 'doc' / meson.project_name()
  install_data('CHANGELOG.md', 'README.md', install_dir: doc_dir, install_tag: 'doc')
  install_subdir(
    'docs',
    exclude_directories: ['man/__pycache__'],
    exclude_files: [
      'man/calls.py',
      'man/generate.py',
      'man/header.py',
      'man/meson.build',
      'man/roff.py',
    ],
    install_dir: doc_dir,
    install_tag: 'doc',
  )
endif

tests_option = get_option('tests').disable_auto_if(meson.is_subproject()).require(
  get_option('examples'),
  error_message: 'the tests run the examples',
)
check_dep = dependency('check', required: tests_option)
if check_dep.found()
  subdir('tests')
endif
