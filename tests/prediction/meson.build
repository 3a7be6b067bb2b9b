sources = files('clock_test.cc', 'interpolation_test.cc', 'limits_test.cc', 'prediction_test.cc')
uses += [layers['client'], layers['shard'], allocations_dep]
