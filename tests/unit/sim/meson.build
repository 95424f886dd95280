unit_tests += [
  {'name': 'sim/machine', 'needs': sim_part, 'threaded': true},
]
