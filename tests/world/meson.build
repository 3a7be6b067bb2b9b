sources = files(
  'abuse_test.cc',
  'calls_test.cc',
  'input_test.cc',
  'item_writes_test.cc',
  'limits_test.cc',
  'ownership_test.cc',
  'scenarios_test.cc',
  'types_test.cc',
  'variables_test.cc',
  'world_test.cc',
)
uses += replication_rig_dep
fuzzers = ['client_mail', 'input', 'server_mail']

test(
  'signatures',
  find_program('python3'),
  args: [files('signatures_test.py'), meson.global_build_root()],
  suite: 'world',
  timeout: 120,
)
