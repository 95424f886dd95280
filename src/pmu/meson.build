pmu_sources = files(
  'drivers.c',
  'setting.c',
  'unit.c',
)
pmu_needs = [cpu_part]
subdir('decode')
subdir('ibs')
subdir('lbr')
subdir('cha')
subdir('topdown')

pmu_part = declare_dependency(
  link_with: static_library('pmu', pmu_sources, c_args: strict, dependencies: pmu_needs),
  dependencies: pmu_needs,
)
