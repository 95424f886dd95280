pmu_sources += files()
