unit_tests += [
  {'name': 'ibs/cost', 'needs': stage},
  {'name': 'ibs/counting', 'needs': stage},
  {'name': 'ibs/race', 'needs': stage},
  {'name': 'ibs/sequences', 'needs': stage},
  {'name': 'ibs/settings', 'needs': stage},
]
