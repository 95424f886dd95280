# What tests/system/test_timer.py and test_attribution.py run.

# A sanitizer would show in their profile, and can't run set-user-id.
plain = ['-fno-sanitize=all']
plain_link = [plain, '-Wl,--build-id']
executable('workload', 'workload.c', c_args: [strict, plain], link_args: plain_link,
           include_directories: headers, dependencies: [threads, dependency('dl')])
shared_module('plugin', 'plugin.c', c_args: [strict, plain], link_args: plain_link)
executable('referee', 'referee.c', c_args: strict, dependencies: [task_part, sim_part])

empty_object = custom_target(
  input: 'empty.bpf.c', output: 'empty.bpf.o', depfile: 'empty.bpf.d', command: compile_bpf,
)
switch_cost = executable('switch-cost', 'switch_cost.c',
  c_args: [strict, '-DEMPTY_OBJECT="@0@"'.format(empty_object.full_path())],
  include_directories: include_directories('../../src'),
  link_depends: empty_object,
  dependencies: task_part,
)
