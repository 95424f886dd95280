kernel_tree = files('tree.c')
kernel_record = files('record.c')
unit_tests += [
  {'name': 'kernel/plan', 'needs': sampler_part, 'with': kernel_tree},
  {'name': 'kernel/counts', 'needs': sampler_part},
  {'name': 'kernel/records', 'needs': sampler_part, 'with': kernel_record},
  {'name': 'kernel/published', 'needs': sampler_part, 'with': kernel_record},
  {'name': 'kernel/selftest', 'needs': ibsctl_part},
  {'name': 'kernel/provider', 'needs': sampler_part, 'with': kernel_tree},
]
