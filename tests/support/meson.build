test_support_sources = files(
  'assertions.c',
  'background.c',
  'cm_helpers.c',
  'xrc_endpoints.c',
  'fabric.c',
  'fixtures.c',
  'kernel_objects.c',
  'process.c',
  'runner.c',
  'simulator.c',
)
test_support_c_args = ['-DBUILD_ROOT="@0@"'.format(meson.project_build_root())]
test_support_needs = [
  check_dep,
  ibverbs_dep,
  threads_dep,
  cc.find_library('dl', required: false),
  rdmacm_dep.partial_dependency(compile_args: true, includes: true),
]

# Older releases warn about designated initialisers too.
if cc.get_id() == 'gcc' and cc.version().version_compare('< 12')
  test_support_needs += declare_dependency(compile_args: '-Wno-missing-field-initializers')
endif

# Links no librdmacm: name rdmacm_dep, or another build of the library, beside it.
test_support_dep = declare_dependency(
  link_with: static_library(
    'test-support',
    test_support_sources,
    c_args: test_support_c_args,
    dependencies: test_support_needs,
  ),
  include_directories: include_directories('.'),
  dependencies: test_support_needs,
)

# For the differential tests, which do not use Check.
transcript_dep = declare_dependency(
  sources: files('transcript.c'),
  include_directories: include_directories('.'),
)

subdir('injection')

# Wrappers for a command in the guest; each script's head says how to use it.
on_fabrics = files('on-fabrics')
with_sanitizers = files('with-sanitizers')
with_valgrind = files('with-valgrind')

# Instruments a target with ASan and UBSan.
sanitizer_args = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
sanitizer_dep = declare_dependency(
  compile_args: sanitizer_args + ['-fno-omit-frame-pointer'],
  link_args: sanitizer_args,
)

# Instrumented builds of rdmacm_dep and test_support_dep. Both bring sanitizer_dep along.
rdmacm_sanitized_dep = declare_dependency(
  link_with: shared_library(
    'rdmacm-sanitized',
    rdmacm_sources,
    c_args: rdmacm_c_args,
    include_directories: rdmacm_includes,
    dependencies: [ibverbs_dep, threads_dep, sanitizer_dep],
  ),
  include_directories: public_includes,
  dependencies: [ibverbs_dep, threads_dep, sanitizer_dep],
)
test_support_sanitized_dep = declare_dependency(
  link_with: static_library(
    'test-support-sanitized',
    test_support_sources,
    c_args: test_support_c_args,
    dependencies: [test_support_needs, sanitizer_dep],
  ),
  include_directories: include_directories('.'),
  dependencies: [test_support_needs, sanitizer_dep],
)

# The library and this support, with ThreadSanitizer, which cannot share a program with ASan.
race_detector_dep = declare_dependency(
  compile_args: '-fsanitize=thread',
  link_args: '-fsanitize=thread',
)
raced_dep = declare_dependency(
  link_with: [
    static_library(
      'test-support-raced',
      test_support_sources,
      c_args: test_support_c_args,
      dependencies: [test_support_needs, race_detector_dep],
      override_options: ['optimization=0'],
    ),
    shared_library(
      'rdmacm-raced',
      rdmacm_sources,
      c_args: rdmacm_c_args,
      include_directories: rdmacm_includes,
      dependencies: [ibverbs_dep, threads_dep, race_detector_dep],
      override_options: ['optimization=1', 'b_lundef=false'],
    ),
  ],
  include_directories: include_directories('.'),
  dependencies: [test_support_needs, race_detector_dep],
)
