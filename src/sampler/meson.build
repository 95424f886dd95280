sampler_sources = files(
  'backends.c',
  'channel.c',
  'claims.c',
  'journal.c',
  'journal_format.c',
  'pause.c',
  'replay.c',
  'reservation.c',
  'sample_note.c',
  'source.c',
  'station.c',
  'station_play.c',
  'window.c',
)
sampler_needs = [pmu_part, perf_part, sim_part]
subdir('kernel')
subdir('poll')

sampler_part = declare_dependency(
  link_with: static_library('sampler', sampler_sources, c_args: strict, dependencies: sampler_needs),
  dependencies: sampler_needs,
)
