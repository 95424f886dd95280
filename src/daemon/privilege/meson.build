daemon_sources += files()
