counters_bench = files('bench.c')
unit_tests += [
  {'name': 'counters/cha', 'with': counters_bench, 'needs': daemon_part},
  {'name': 'counters/events', 'needs': daemon_part},
  {'name': 'counters/place', 'needs': pmu_part},
  {'name': 'counters/topdown', 'with': counters_bench, 'needs': daemon_part},
  {'name': 'counters/totals', 'needs': daemon_part},
]
