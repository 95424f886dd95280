unit_tests += [
  {'name': 'daemon/access', 'needs': daemon_part},
  {'name': 'daemon/subscriptions', 'needs': daemon_part, 'threaded': true},
  {'name': 'daemon/coverage_meter', 'needs': daemon_part},
  {'name': 'daemon/thread_bursts', 'needs': daemon_part},
  {'name': 'daemon/outbox', 'needs': daemon_part},
  {'name': 'daemon/request', 'needs': daemon_part},
]
