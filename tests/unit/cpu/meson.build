unit_tests += [
  {'name': 'cpu/info', 'needs': [cpu_part, sim_part]},
]
