unit_tests += [
  {'name': 'report/reader', 'needs': reader_part},
  {'name': 'report/structures', 'needs': ibsctl_part},
]
