daemon_sources += files(
  'builtin.c',
  'catalog.c',
  'cha.c',
  'counters.c',
  'event.c',
  'nearest.c',
  'perfmon.c',
  'selection.c',
  'topdown.c',
)
