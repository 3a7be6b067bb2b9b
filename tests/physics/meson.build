sources = files(
  'allocation_test.cc',
  'authority_test.cc',
  'bodies_test.cc',
  'copies_test.cc',
  'extremes_test.cc',
  'host_test.cc',
  'joints_test.cc',
  'limits_test.cc',
  'queries_test.cc',
  'safety_test.cc',
  'scenes_test.cc',
  'shapes_test.cc',
)
scenes = files(
  '../../perf/scenes/asteroids.cc',
  '../../perf/scenes/cubes.cc',
)
uses += [allocations_dep, layers['client'], layers['shard']]
