base_sources = files(
  'cpuset.c',
  'file.c',
  'json.c',
  'log.c',
  'reason.c',
  'text.c',
)
base_needs = [declare_dependency(include_directories: headers), glib, jansson, libm, threads]
base_part = declare_dependency(
  link_with: static_library('base', base_sources, c_args: strict, dependencies: base_needs),
  dependencies: base_needs,
)
