lowdown = find_program('lowdown', native: true, required: get_option('man'))
man_python = find_program('python3', native: true, required: get_option('man'))

man_pages = []
if lowdown.found() and man_python.found()
  man_generator = [man_python, '-B', files('generate.py')]

  foreach section : ['1', '3', '7']
    sources = []
    foreach page : run_command(man_generator, 'sources', section, check: true).stdout().split()
      if page == 'rdma_run.1.md' and not is_glibc
        continue
      endif
      if section != '1' or get_option(page == 'rdma-sim.1.md' ? 'sim' : 'examples')
        sources += page
      endif
    endforeach
    if sources.length() == 0
      continue
    endif
    # Naming the sources here makes meson ask again when one of them changes.
    names = run_command(man_generator, 'names', files(sources), check: true).stdout().split()
    man_pages += custom_target(
      'man' + section,
      input: sources,
      output: names,
      command: [
        man_generator,
        'build',
        '--lowdown',
        lowdown,
        '--version',
        meson.project_version(),
        '--output',
        '@OUTDIR@',
        '@INPUT@',
      ],
      depend_files: ['calls.py', 'header.py', 'roff.py'],
      build_by_default: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + section,
      install_tag: 'man',
    )
  endforeach
endif
