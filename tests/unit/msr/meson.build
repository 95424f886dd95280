unit_tests += [
  {'name': 'msr/trace', 'needs': sim_part},
]
