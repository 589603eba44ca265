# The one member of librdmacm.a. The internal names would clash with a program's, so the objects
# are merged into one in which those names are local. A toolchain that cannot do so gets no archive.

# Of the user's flags, only those that choose the machine and the linker suit a partial link.
uses_lto = get_option('b_lto')
merge_args = ['-r', '-nostdlib', '-fno-lto', '-Wl,--build-id=none']
previous = ''
foreach flag : cc.cmd_array() + get_option('c_args') + get_option('c_link_args')
  uses_lto = uses_lto or flag.startswith('-flto')
  if flag not in cc.cmd_array() and flag != '-mllvm'
    foreach start : ['-m', '-B', '-EB', '-EL', '-target', '--target', '-fuse-ld=', '--ld-path=']
      merge_args += flag.startswith(start) ? flag : []
    endforeach
    merge_args += previous in ['-B', '-target'] ? flag : []
  endif
  previous = flag
endforeach
if cc.get_linker_id() in ['ld.gold', 'ld.lld', 'ld.mold']
  merge_args = ['-fuse-ld=' + cc.get_linker_id().split('.')[1]] + merge_args
endif
merge = cc.cmd_array() + merge_args
# The linker could discard a group, as of i386's PIC thunks, that a local symbol then refers to.
seal_args = ['--localize-hidden', '--remove-section=.group']

# Try both steps on an empty object. The objcopy in PATH may not know the target machine.
objcopy = disabler()
probe = meson.current_build_dir() / 'probe.o'
if run_command(merge, '-o', probe, '-xc', '/dev/null', check: false).returncode() == 0
  candidates = ['objcopy']
  foreach name : ['objcopy', 'llvm-objcopy']
    candidates += run_command(cc.cmd_array(), '-print-prog-name=' + name, check: false).stdout().strip()
  endforeach
  foreach name : candidates
    candidate = find_program(name != '' ? name : 'objcopy', required: false)
    if candidate.found() and run_command(candidate, seal_args, probe, check: false).returncode() == 0
      objcopy = candidate
      break
    endif
  endforeach
endif

if is_disabler(objcopy)
  message('librdmacm.a is not built: it needs ld -r, and an objcopy for the target machine')
  sealed_object = disabler()
  subdir_done()
endif

# objcopy cannot change the symbols of LTO objects, and a later compiler could not read them.
archive_input = rdmacm_internal
if uses_lto
  archive_input = static_library(
    'rdmacm-without-lto',
    rdmacm_sources,
    c_args: rdmacm_c_args + ['-fno-lto'],
    include_directories: rdmacm_includes,
    dependencies: [ibverbs_dep, threads_dep],
    pic: true,
    override_options: ['b_lto=false'],
  )
endif

merged_object = custom_target(
  'rdmacm-merged.o',
  input: archive_input,
  output: 'rdmacm-merged.o',
  command: [merge, '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
)
sealed_object = custom_target(
  'rdmacm.o',
  input: merged_object,
  output: 'rdmacm.o',
  command: [objcopy, seal_args, '@INPUT@', '@OUTPUT@'],
)
