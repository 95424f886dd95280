pmu_sources += files(
  'fetch.c',
  'memory.c',
  'op.c',
  'registers.c',
)
