fabric_test_verbs = executable(
  'verbs',
  'endpoint.c',
  'verbs.c',
  dependencies: [check_dep, ibverbs_dep],
)
fabric_test_resolve = executable('resolve', 'resolve.c', dependencies: rdmacm_dep)

foreach kernel : ['default', 'newest']
  test(
    'guest-fabric-' + kernel,
    guest_run,
    args: [
      ['--kernel', kernel, '--fabric', 'ib', '--cpus', '2', '--time-limit', '900', '--'],
      files('scenarios'),
      meson.current_build_dir(),
    ],
    depends: [fabric_test_verbs, fabric_test_resolve],
    protocol: 'tap',
    suite: 'guest',
    timeout: 1500,
  )
endforeach
