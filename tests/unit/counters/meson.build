unit_tests += [
  {'name': 'counters/events', 'needs': daemon_part},
  {'name': 'counters/place', 'needs': pmu_part},
  {'name': 'counters/totals', 'needs': daemon_part},
]
