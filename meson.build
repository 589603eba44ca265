project(
  'rdma-cm',
  'c',
  version: '0.2.0',
  license: 'BSD-2-Clause',
  meson_version: '>= 0.56.0',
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

# The minimum versions, which docs/installing.md states.
is_glibc = cc.get_define('__GLIBC__', prefix: '#include <features.h>') != ''
foreach need : [
  ['clang or gcc 8', 'stdatomic.h', '__GNUC__ >= 8 || defined __clang__'],
  ['glibc 2.28 or musl', 'features.h', is_glibc ? '__GLIBC_PREREQ(2, 28)' : '1'],
  ['the headers of Linux 4.18', 'linux/version.h', 'LINUX_VERSION_CODE >= KERNEL_VERSION(4, 18, 0)'],
]
  if not cc.compiles('#include <@0@>\n#if !(@1@)\n#error\n#endif'.format(need[1], need[2]), name: need[0])
    error('rdma-cm needs @0@, or a later version'.format(need[0]))
  endif
endforeach
# That of rdma-core 33.
ibverbs_dep = dependency('libibverbs', version: '>= 1.11.33')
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
      'prefix': '\\ '.join(get_option('prefix').split(' ')),
      'libdir': '\\ '.join(('${prefix}' / get_option('libdir')).split(' ')),
      'includedir': '\\ '.join(('${prefix}' / get_option('includedir')).split(' ')),
    },
    install_dir: get_option('libdir') / 'pkgconfig',
  )
  shared_dep = declare_dependency(dependencies: rdmacm_dep, version: version)
  if meson.version().version_compare('>= 0.60.0')
    meson.override_dependency(name, shared_dep, static: false)
    if not is_disabler(rdmacm_static_dep)
      static_dep = declare_dependency(dependencies: rdmacm_static_dep, version: version)
      meson.override_dependency(name, static_dep, static: true)
    endif
  else
    meson.override_dependency(name, shared_dep)
  endif
endforeach

programs = get_option('sim') ? [rdma_sim] : []
if get_option('examples')
  subdir('examples')
  programs += examples
endif
subdir('completions')

# RHEL 8 has an older meson, and neither lowdown nor the Python that the manual and the tests need.
if meson.version().version_compare('>= 1.0.0')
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
  ).require(is_glibc, error_message: 'the tests need glibc')
  check_dep = dependency('check', required: tests_option)
  if check_dep.found()
    subdir('tests')
  endif
elif get_option('man').enabled() or get_option('tests').enabled()
  error('the manual and the tests need meson 1.0')
endif
