rdmacm_includes = [include_directories('.'), public_includes]
rdmacm_c_args = strict_warnings + ['-fvisibility=hidden', '-DRDMA_CMA_NO_INLINE']

subdir('common')
subdir('cm')
subdir('rsocket')
rdmacm_sources = common_sources + cm_sources + rsocket_sources

# Compiled once for both libraries. Unit tests link this to reach the internal functions.
rdmacm_internal = static_library(
  'rdmacm-internal',
  cm_sources + rsocket_sources,
  c_args: rdmacm_c_args,
  include_directories: rdmacm_includes,
  link_whole: common_lib,
  dependencies: [ibverbs_dep, threads_dep],
  pic: true,
  override_options: ['b_lto=false'],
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

# In an archive the internal names would clash with the program's, so the objects are merged into
# one in which those names are local.
merged_object = custom_target(
  'rdmacm-merged.o',
  input: rdmacm_internal,
  output: 'rdmacm-merged.o',
  command: [
    cc.cmd_array(),
    get_option('c_link_args'),
    ['-r', '-nostdlib', '-o', '@OUTPUT@'],
    ['-Wl,--force-group-allocation,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
  ],
)
sealed_object = custom_target(
  'rdmacm.o',
  input: merged_object,
  output: 'rdmacm.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
rdmacm_static = static_library('rdmacm', sealed_object, install: true)

rdmacm_dep = declare_dependency(
  link_with: rdmacm_lib,
  include_directories: public_includes,
  dependencies: ibverbs_dep,
)
rdmacm_static_dep = declare_dependency(
  link_with: rdmacm_static,
  include_directories: public_includes,
  dependencies: [ibverbs_dep, threads_dep],
)

subdir('preload')
if get_option('sim')
  subdir('sim')
endif
