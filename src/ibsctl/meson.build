ibsctl_sources = files(
  '../base/reason.c',
)
ibsctl_needs = [daemon_part, reader_part, dependency('libzstd')]
subdir('symbols')
subdir('report')
subdir('top')
subdir('export')
subdir('import')
subdir('stat')
subdir('selftest')
subdir('doctor')
subdir('decode')

ibsctl_part = declare_dependency(
  link_with: static_library('ibsctl', ibsctl_sources, c_args: strict, dependencies: ibsctl_needs),
  dependencies: ibsctl_needs,
)
