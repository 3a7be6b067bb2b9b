uses += layers['world']
rig = static_library('replication-rig', 'rig.cc', include_directories: test_include, dependencies: uses)
replication_rig_dep = declare_dependency(link_with: rig)
uses += replication_rig_dep

sources = files('interest_test.cc', 'large_view_test.cc', 'simulation_test.cc', 'state_test.cc')
fuzzers = ['state']
