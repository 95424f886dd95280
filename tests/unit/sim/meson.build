unit_tests += [
  {'name': 'sim/counters', 'needs': sim_part},
  {'name': 'sim/ibs', 'needs': sim_part},
  {'name': 'sim/lbr', 'needs': sim_part},
  {'name': 'sim/machine', 'needs': sim_part, 'threaded': true},
]
