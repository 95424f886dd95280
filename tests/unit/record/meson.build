unit_tests += [
  {'name': 'record/writer', 'needs': record_part},
]
