ibsctl_sources += files(
  'analysis.c',
  'branches.c',
  'contention.c',
  'fetch.c',
  'functions.c',
  'heading.c',
  'mem.c',
  'page.c',
  'report.c',
  'sharing.c',
  'tally.c',
  'view.c',
)
