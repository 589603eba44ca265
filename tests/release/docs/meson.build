# tests/integration/examples runs the tutorial's programs in its boot.
tutorial_programs = []
foreach name : ['server', 'client']
  tutorial_programs += executable(
    'tutorial-' + name,
    custom_target(
      input: '../../../docs/tutorial.md',
      output: name + '.c',
      command: [find_program('extract.py'), '@INPUT@', name + '.c'],
      depend_files: 'pages.py',
      capture: true,
    ),
    dependencies: rdmacm_dep,
  )
endforeach

docs_compiler = cc.cmd_array() + ['-I' + meson.project_source_root() / 'include']
docs_compiler += '-I' + ibverbs_dep.get_variable('includedir')

test(
  'docs',
  find_program('check.py'),
  args: [programs, '--', docs_compiler],
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 120,
)

if get_option('sim')
  test(
    'sim-cluster-guide',
    find_program('cluster.py'),
    args: [rdma_sim, rdmacm_lib],
    depends: sim_lib,
    env: {'PYTHONDONTWRITEBYTECODE': '1'},
    protocol: 'tap',
    suite: 'sim',
    timeout: 400,
  )
endif
