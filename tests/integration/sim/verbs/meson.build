# A program whose own $ORIGIN must still count after the simulator's dlopen().
dlopen_plugin = shared_module('plugin', 'open_plugin.c', c_args: '-DPLUGIN', name_prefix: '')
open_plugin = executable(
  'open-plugin',
  'open_plugin.c',
  dependencies: cc.find_library('dl', required: false),
)

foreach release, suite : {'debian': 'sim', '65': 'matrix'}
  test(
    'sim-libibverbs-' + release,
    find_program('release'),
    args: [release, rdma_sim, sim_lib, open_plugin],
    depends: dlopen_plugin,
    protocol: 'tap',
    suite: suite,
    timeout: 600,
  )
endforeach

foreach fabric : ['ib', 'roce']
  test(
    'sim-pyverbs-' + fabric,
    find_program('pyverbs'),
    args: [fabric, rdma_sim],
    depends: [sim_lib, rdmacm_lib],
    suite: 'sim',
    timeout: 600,
  )
endforeach
