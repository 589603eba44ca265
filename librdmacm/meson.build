rdmacm_includes = [include_directories('.'), public_includes]
# Before gcc 10, a variable without an initialiser would stay global in librdmacm.a.
rdmacm_c_args = strict_warnings + ['-fvisibility=hidden', '-fno-common', '-DRDMA_CMA_NO_INLINE']
# On x86, gcc would clear and copy commands and events with `rep`, which is slow to start.
rdmacm_c_args += cc.get_supported_arguments('-mstringop-strategy=libcall')
# Fedora passes this, with which clean-up handlers would make the libraries depend on libgcc_s.
if '-fexceptions' in get_option('c_args')
  rdmacm_c_args += '-fno-exceptions'
endif

# For the libraries that define libc's functions, and for all that they link.
wrapper_c_args = [
  rdmacm_c_args,
  # These would rename or inline those functions. Some distributions pass the last one with -Wp.
  ['-U_FILE_OFFSET_BITS', '-U_TIME_BITS', '-U_FORTIFY_SOURCE', '-Wp,-U_FORTIFY_SOURCE'],
  # A wrapper that is inlined into another file would see the wrong return address.
  '-fno-lto',
  # The default model may call malloc(), whose wrapper reads thread-local variables.
  '-ftls-model=initial-exec',
]

subdir('common')
subdir('cm')
subdir('rsocket')
rdmacm_sources = common_sources + cm_sources + rsocket_sources

# Unit tests link this to reach the internal functions.
rdmacm_internal = static_library(
  'rdmacm-internal',
  cm_sources + rsocket_sources,
  c_args: rdmacm_c_args,
  include_directories: rdmacm_includes,
  link_whole: common_lib,
  dependencies: [ibverbs_dep, threads_dep],
  pic: true,
)

version_script = meson.current_source_dir() / 'librdmacm.map'
rdmacm_lib = shared_library(
  'rdmacm',
  link_whole: rdmacm_internal,
  # nodelete: the library's threads may still be running when the program calls dlclose().
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  dependencies: [ibverbs_dep, threads_dep],
  soversion: '1',
  version: '1.5.0',
  install: true,
)

rdmacm_dep = declare_dependency(
  link_with: rdmacm_lib,
  include_directories: public_includes,
  dependencies: ibverbs_dep,
)

subdir('archive')
rdmacm_static = static_library('rdmacm', sealed_object, install: true)
rdmacm_static_dep = declare_dependency(
  link_with: rdmacm_static,
  include_directories: public_includes,
  dependencies: [ibverbs_dep, threads_dep],
)

# Its wrappers follow glibc's internals.
if is_glibc
  subdir('preload')
endif
if get_option('sim')
  subdir('sim')
endif
