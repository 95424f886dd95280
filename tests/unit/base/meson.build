unit_tests += [
  {'name': 'base/cpuset', 'needs': base_part},
  {'name': 'base/text', 'needs': base_part},
]
