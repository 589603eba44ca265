public_includes = include_directories('.')

install_headers(
  'rdma/rdma_cma.h',
  'rdma/rdma_cma_abi.h',
  'rdma/rdma_verbs.h',
  'rdma/rsocket.h',
  subdir: 'rdma',
)
install_headers('infiniband/ib.h', subdir: 'infiniband')
