sources = files(
  'congestion_test.cc',
  'connect_test.cc',
  'connection_test.cc',
  'crypto_test.cc',
  'lanes_test.cc',
  'limits_test.cc',
  'protocol_test.cc',
  'rig.cc',
  'simulation_test.cc',
)
fuzzers = ['datagram', 'frames']
protocol_page = meson.project_source_root() / 'docs' / 'protocol.md'
uses += [
  layers['io'],
  allocations_dep,
  dependency('nlohmann_json', include_type: 'system', default_options: wrapped),
  declare_dependency(compile_args: '-DTICKWIRE_PROTOCOL_PAGE="@0@"'.format(protocol_page)),
]
