unit_tests += [
  {'name': 'perf/ring', 'needs': perf_part},
]
