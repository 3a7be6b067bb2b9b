sources = files('agones_test.cc', 'host_test.cc', 'limits_test.cc')
fuzzers = ['hosting']
uses += layers['client']
