sampler_sources = files(
)
sampler_needs = [pmu_part, perf_part]
subdir('kernel')

sampler_part = declare_dependency(
  link_with: static_library('sampler', sampler_sources, '../base/reason.c', c_args: strict, dependencies: sampler_needs),
  dependencies: sampler_needs,
)
