# The test `doctor-and-trace` runs this on each fabric, which saves a boot.
trace_tests = executable(
  'trace-tests',
  'callback.c',
  'capture.c',
  'failures.c',
  'lines.c',
  'main.c',
  'output.c',
  'statuses.c',
  dependencies: [test_support_dep, rdmacm_dep],
)
