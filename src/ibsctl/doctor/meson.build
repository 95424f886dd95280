ibsctl_sources += files()
