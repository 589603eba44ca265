project('consumer', 'c', default_options: ['optimization=0', 'debug=false'])

executable('by-our-name', 'user.c', dependencies: dependency('rdma-cm'))
executable(
  'by-upstreams-name',
  'user.c',
  dependencies: dependency('librdmacm', version: '>= 1.5.65.0'),
)
executable('static', 'user.c', dependencies: dependency('rdma-cm', static: true))
