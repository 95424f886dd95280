ibsctl_sources += files(
  'conversion.c',
  'host_kernel.c',
  'perf_data_source.c',
  'perf_format.c',
  'spool.c',
)
