pmu_sources += files('driver.c', 'generation.c', 'place.c')
