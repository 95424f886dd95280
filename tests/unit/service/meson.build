unit_tests += [
  {'name': 'service/privilege', 'needs': daemon_part},
]
