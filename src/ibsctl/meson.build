ibsctl_sources = files(
  'command.c',
  'connection.c',
  'flags.c',
  'interruption.c',
  'output.c',
  'private_daemon.c',
  'program.c',
  'progress.c',
  'record.c',
  'session.c',
  'status.c',
)
ibsctl_needs = [daemon_part, reader_part, dependency('libzstd')]

# What several commands share.
subdir('symbols')
subdir('recording')
subdir('conversion')

# The commands.
subdir('report')
subdir('top')
subdir('export')
subdir('import')
subdir('stat')
subdir('selftest')
subdir('doctor')
subdir('decode')

# Relative, so that an installed tree can be moved or staged under DESTDIR.
sbin_from_bin = '-DSBIN_FROM_BIN="../@0@"'.format(get_option('sbindir'))

ibsctl_part = declare_dependency(
  link_with: static_library('ibsctl', ibsctl_sources, c_args: [strict, sbin_from_bin],
                            dependencies: ibsctl_needs),
  dependencies: ibsctl_needs,
)
