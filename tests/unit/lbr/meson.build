unit_tests += [
  {'name': 'lbr/entry', 'needs': pmu_part},
]
