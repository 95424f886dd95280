daemon_sources = files(
  'access.c',
  'admission.c',
  'broadcast.c',
  'client.c',
  'delivery.c',
  'hub.c',
  'hub_ending.c',
  'methods.c',
  'outbox.c',
  'parameter.c',
  'parcel.c',
  'peer_pid.c',
  'request.c',
  'routes.c',
  'server.c',
  'service.c',
  'subscription.c',
  'subscription_records.c',
)
daemon_needs = [task_part, sim_part, dependency('libsystemd'), dependency('libcap')]
subdir('counters')
subdir('privilege')

daemon_part = declare_dependency(
  link_with: static_library('daemon', daemon_sources, c_args: strict, dependencies: daemon_needs),
  dependencies: daemon_needs,
)
