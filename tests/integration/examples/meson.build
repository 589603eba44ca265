example_shims = []
foreach name : ['clear_ip_version', 'late_establish', 'odd_route']
  example_shims += shared_module(
    name,
    name + '.c',
    name_prefix: '',
    dependencies: rdmacm_dep.partial_dependency(compile_args: true, includes: true),
  )
endforeach

raw_peer = executable(
  'raw_peer',
  'raw_peer.c',
  include_directories: include_directories('../../../examples'),
  link_with: example_helpers,
  dependencies: rdmacm_dep,
)

test(
  'examples-host',
  find_program('host.sh'),
  args: examples_dir,
  depends: [examples, example_shims],
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 300,
)

test(
  'examples',
  guest_run,
  args: ['--time-limit', '900', '--', files('guest.sh'), examples_dir, 'iwarp', 'roce', 'ib'],
  depends: [examples, example_shims, raw_peer, tutorial_programs],
  protocol: 'tap',
  suite: 'guest',
  timeout: 1200,
)

test(
  'cmtime-65',
  find_program('cmtime-65'),
  args: examples_dir,
  depends: examples,
  protocol: 'tap',
  suite: 'matrix',
  timeout: 700,
)
