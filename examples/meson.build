example_helpers = static_library(
  'example_helpers',
  'batch.c',
  'cli.c',
  'endpoint.c',
  'link.c',
  c_args: strict_warnings,
  dependencies: rdmacm_dep,
)

examples = []
foreach name : [
  'mckey',
  'rdma_client',
  'rdma_server',
  'rdma_xclient',
  'rdma_xserver',
  'rping',
  'ucmatose',
  'udaddy',
]
  examples += executable(
    name,
    name + '.c',
    c_args: strict_warnings,
    link_with: example_helpers,
    dependencies: [rdmacm_dep, threads_dep],
    install: true,
  )
endforeach
examples_dir = meson.current_build_dir()
