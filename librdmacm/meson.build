rdmacm_dep = declare_dependency(dependencies: [dependency('librdmacm'), ibverbs_dep])
