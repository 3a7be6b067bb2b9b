sources = files(
  'admission_test.cc',
  'channel_test.cc',
  'limits_test.cc',
  'loopback_test.cc',
  'shards_test.cc',
)
uses += allocations_dep
