sources = files('items_test.cc', 'plain_values_test.cc', 'schema_test.cc')

test(
  'refusals',
  find_program('python3'),
  args: [files('refusals_test.py'), meson.global_build_root()],
  suite: 'schema',
  timeout: 120,
)
