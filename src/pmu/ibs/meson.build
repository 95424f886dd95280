pmu_sources += files('fetch.c', 'interrupt.c', 'latch.c', 'op.c')
