# bash-completion loads a file that has the command's name.
foreach program : programs
  install_data(
    'rdma-cm.bash',
    rename: program.name(),
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
endforeach
