sampler_sources += files('crew.c', 'poller.c', 'provider.c', 'recovery.c', 'ring.c', 'survey.c')
