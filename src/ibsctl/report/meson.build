ibsctl_sources += files(
  'input.c',
  'recording.c',
)
