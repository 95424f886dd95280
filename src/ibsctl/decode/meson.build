ibsctl_sources += files('decode.c')
