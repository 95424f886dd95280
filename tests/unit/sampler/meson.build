unit_tests += [
  {'name': 'sampler/bias', 'needs': sampler_part},
  {'name': 'sampler/journal', 'needs': sampler_part},
  {'name': 'sampler/pollers', 'needs': sampler_part, 'threaded': true},
  {'name': 'sampler/reservation', 'needs': sampler_part},
  {'name': 'sampler/ring', 'needs': sampler_part, 'threaded': true},
]
