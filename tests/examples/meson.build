example_shims = []
foreach name : ['claim_xrc', 'late_establish']
  example_shims += shared_module(
    name,
    name + '.c',
    name_prefix: '',
    dependencies: rdmacm_dep.partial_dependency(compile_args: true, includes: true),
  )
endforeach

test(
  'examples-host',
  find_program('host.sh'),
  args: examples_dir,
  depends: examples,
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 120,
)

test(
  'examples',
  guest_run,
  args: ['--time-limit', '600', '--', files('guest.sh'), examples_dir, 'roce', 'iwarp'],
  depends: [examples, example_shims],
  protocol: 'tap',
  suite: 'guest',
  timeout: 1200,
)
