ibsctl_sources += files(
  'doctor.c',
  'findings.c',
  'host.c',
  'service.c',
  'sources.c',
)
