bench_programs = [ibsd, ibsctl]
foreach name : ['pipeline', 'theft']
  bench_programs += executable(name, name + '.c', c_args: strict, dependencies: daemon_part,
                               include_directories: include_directories('../../src'))
endforeach
bench_programs += switch_cost
alias_target('bench', bench_programs)
