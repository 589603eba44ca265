adapter_tests = executable(
  'adapter-tests',
  files(
    '../rsocket/common.c',
    'ethernet.c',
    'grh.c',
    'helpers.c',
    'limited.c',
    'main.c',
    'mapped.c',
    'omni_path.c',
    'strict.c',
  ),
  dependencies: [injection_dep, test_support_dep, rdmacm_dep],
  override_options: ['optimization=0'],
)
map_pages = shared_module(
  'map-pages',
  'map_pages.c',
  dependencies: [
    ibverbs_dep.partial_dependency(compile_args: true),
    cc.find_library('dl', required: false),
  ],
)

strict_traits = ['strict_masks=1', 'strict_inline=1', 'strict_keys=1', 'strict_queues=1']
other_traits = ['grh_required=3', 'omni_path=1', 'limited_pkey=1', 'mapped_pages=1']
# The kernel, the suite and the traits. One trait can hide another, so the matrix takes each alone.
adapter_runs = {
  'traits': ['default', 'guest', []],
  'combined': ['newest', 'guest', strict_traits + other_traits],
  'grh': ['default', 'matrix', ['grh_required=3']],
  'omni-path': ['newest', 'matrix', ['omni_path=1', 'no_inline=1']],
  'limited-pkey': ['default', 'matrix', ['limited_pkey=1']],
  'mapped-pages': ['default', 'matrix', ['mapped_pages=1']],
  'strict': ['default', 'matrix', strict_traits],
}
foreach name, run : adapter_runs
  test(
    'adapters-' + name,
    guest_run,
    args: [
      ['--kernel', run[0], '--fabric', 'ib', '--time-limit', '900', '--'],
      [files('run'), meson.project_build_root(), run[2]],
    ],
    depends: [
      [adapter_tests, map_pages, cm_tests, native_tests, acm_tests, rsocket_tests],
      [fault_handling_tests, preload_lib, preload_tests, preload_answer, preload_first_calls],
    ],
    suite: run[1],
    timeout: 1500,
  )
endforeach
