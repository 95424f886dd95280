task_sources = files(
)
task_needs = [sampler_part]
task_part = declare_dependency(
  link_with: static_library('task', task_sources, '../base/reason.c', c_args: strict, dependencies: task_needs),
  dependencies: task_needs,
)
