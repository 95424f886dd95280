cpu_sources = files(
  'generation.c',
  'info.c',
)
cpu_needs = [msr_part]
cpu_part = declare_dependency(
  link_with: static_library('cpu', cpu_sources, c_args: strict, dependencies: cpu_needs),
  dependencies: cpu_needs,
)
