pmu_sources += files('decode.c', 'driver.c')
