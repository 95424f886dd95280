ibsctl_sources += files(
  'cha_table.c',
  'list.c',
  'prometheus.c',
  'stat.c',
  'table.c',
  'topdown_table.c',
)
