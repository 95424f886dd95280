sampler_sources += files()
