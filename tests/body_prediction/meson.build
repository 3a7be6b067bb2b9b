sources = files('bodies_test.cc', 'car_test.cc', 'limits_test.cc', 'shots_test.cc')
uses += [layers['shard'], allocations_dep]
fuzzers = ['report']
