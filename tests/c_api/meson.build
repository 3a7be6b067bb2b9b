sources = files('game_test.cc', 'languages_test.cc', 'limits_test.cc', 'maps_test.cc', 'mistakes_test.cc')
uses += allocations_dep
fuzzers = ['c_values']

python = find_program('python3')
test('exports', python, args: [files('exports_test.py'), tickwire_c_library], suite: 'c_api')
# Python cannot load a library whose sanitizer it was not built with.
if get_option('b_sanitize') == 'none'
  test('ctypes', python, args: [files('ctypes_test.py'), tickwire_c_library], suite: 'c_api')
endif
