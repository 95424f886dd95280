pmu_sources += files('driver.c', 'generation.c', 'metric.c', 'place.c')
