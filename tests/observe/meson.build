sources = files('access_test.cc', 'inspection_test.cc', 'limits_test.cc', 'metrics_test.cc', 'trace_test.cc')
uses += [layers['client'], allocations_dep]

# For `./dev test-tools`.
executable(
  'stand',
  'stand.cc',
  include_directories: test_include,
  dependencies: [layer, layers['client']],
  override_options: test_options,
  build_by_default: false,
)
