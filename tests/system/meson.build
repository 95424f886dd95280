pytest = find_program('pytest-3', 'pytest', required: false)
if pytest.found()
  test('system', pytest,
    args: ['-q', '-ra', '-p', 'no:cacheprovider', meson.current_source_dir()],
    depends: [ibsd, ibsctl],
    env: test_environment,
    suite: 'system',
    is_parallel: false,
    timeout: 1800,
  )
else
  warning('pytest is missing, so "meson test" will leave out the system tests')
endif
