sources = files('faults_test.cc', 'format_test.cc', 'limits_test.cc', 'playback_test.cc')
uses += [layers['prediction'], layers['shard'], replication_rig_dep, allocations_dep]
uses += declare_dependency(compile_args: '-DTICKWIRE_RECORDINGS="' + meson.current_source_dir() + '"')
fuzzers = ['recording']

foreach name : ['inspect', 'specification']
  arguments = [files(name + '_test.py'), tickwire_program, files('version1.twr')]
  test(name, find_program('python3'), args: arguments, suite: 'record')
endforeach
