daemon_sources += files('privilege.c')
