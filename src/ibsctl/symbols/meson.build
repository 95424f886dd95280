ibsctl_sources += files(
  'binary.c',
  'data.c',
  'intervals.c',
  'lists.c',
  'locate.c',
  'objects.c',
  'symbols.c',
  'symtab.c',
)
ibsctl_needs += [dependency('libdw'), dependency('libelf'), dependency('zlib'),
                 cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
