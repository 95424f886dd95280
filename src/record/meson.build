record_sources = files(
  'fields.c',
  'map.c',
  'protocol.c',
  'writer.c',
)
record_needs = [base_part]
record_part = declare_dependency(
  link_with: static_library('record', record_sources, c_args: strict, dependencies: record_needs),
  dependencies: record_needs,
)

subdir('reader')
