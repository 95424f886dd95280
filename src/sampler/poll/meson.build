sampler_sources += files('crew.c', 'poller.c', 'provider.c', 'recovery.c', 'ring.c', 'roster.c',
                         'seat.c', 'survey.c')
