sim_sources = files(
)
sim_needs = [msr_part, perf_part]
subdir('timer')

sim_part = declare_dependency(
  link_with: static_library('sim', sim_sources, '../base/reason.c', c_args: strict, dependencies: sim_needs),
  dependencies: sim_needs,
)
