unit_tests += [
  {'name': 'base/cpuset', 'needs': base_part},
]
