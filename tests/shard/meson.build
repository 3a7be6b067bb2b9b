sources = files(
  'churn_test.cc',
  'embedding_test.cc',
  'endings_test.cc',
  'host_test.cc',
  'limits_test.cc',
  'log_test.cc',
  'messages_test.cc',
  'moves_test.cc',
  'rooms_test.cc',
  'session_test.cc',
  'threads_test.cc',
  'world_scenarios_test.cc',
)
scenes = files(
  '../../perf/scenes/checker.cc',
  '../../perf/scenes/crowd.cc',
  '../../perf/scenes/motion.cc',
)
uses += [layers['client'], allocations_dep]
