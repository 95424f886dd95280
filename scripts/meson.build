completions = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'ibsctl', install_dir: completions)
install_symlink('ibsd', pointing_to: 'ibsctl', install_dir: completions)
