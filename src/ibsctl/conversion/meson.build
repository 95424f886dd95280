ibsctl_sources += files(
  'conversion.c',
  'host_kernel.c',
  'perf_format.c',
  'spool.c',
)
