pmu_sources += files(
  'driver.c',
  'entry.c',
  'flavour.c',
  'ring.c',
)
