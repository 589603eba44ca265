abi_sanitizers = get_option('b_sanitize')

test(
  'abi',
  find_program('test_abi.py'),
  depends: [rdmacm_lib, rdmacm_static, preload_lib],
  env: {
    'ABI_CC': ' '.join(cc.cmd_array()),
    'ABI_LINK_FLAGS': abi_sanitizers == 'none' ? '' : '-fsanitize=' + abi_sanitizers,
    'ABI_PRELOAD': preload_lib.full_path(),
    'ABI_SHARED': rdmacm_lib.full_path(),
    'ABI_STATIC': rdmacm_static.full_path(),
    'PYTHONDONTWRITEBYTECODE': '1',
  },
  suite: ['host', 'quick'],
  timeout: 300,
)

test(
  'abi-baseline',
  find_program('against-baseline'),
  args: rdmacm_lib,
  protocol: 'tap',
  suite: ['host', 'quick'],
  timeout: 300,
)

test(
  'abi-32-bit',
  find_program('32-bit'),
  args: [compare_scenarios, rdmacm_lib, meson.current_build_dir() / 'i386'],
  suite: 'guest',
  timeout: 1200,
)
