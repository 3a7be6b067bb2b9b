gtest_dep = dependency(
  'gtest_main',
  include_type: 'system',
  default_options: wrapped,
  allow_fallback: true,
  required: tests_option,
)
if not gtest_dep.found()
  subdir_done()
endif

test_include = [private_include, include_directories('.')]

# Tests take far longer to compile than to run, so only the library is optimised.
test_options = ['optimization=0']

# Only a fuzzer reads the coverage counters, and no fuzzer links a suite's code.
suite_arguments = get_option('fuzz') ? ['-fno-sanitize=fuzzer-no-link'] : []

allocations_dep = declare_dependency(
  link_whole: static_library('allocations', 'task/allocations.cc', include_directories: test_include),
)

# Debian's Python modules are for its own interpreter, which need not be the first on the path.
pythons = {}
foreach module : ['dissononce', 'jwt']
  found = dependency('', required: false)
  foreach name : ['python3', '/usr/bin/python3']
    python = find_program(name, required: false)
    probe = 'import cryptography, ' + module
    if python.found() and run_command(python, '-c', probe, check: false).returncode() == 0
      found = python
    endif
  endforeach
  assert(found.found() or not tests_option.enabled(), 'The tests need python3-' + module)
  pythons += {module: found}
endforeach

# Each folder sets `sources`, may add to `uses`, `scenes` and `fuzzers`, and becomes a suite.
foreach folder, layer : layers + {'c_api': c_layer}
  sources = []
  scenes = []
  fuzzers = []
  uses = [layer, threads_dep]
  subdir(folder)
  if scenes.length() > 0
    # Each scene is a program's worth of file-local names, so they are not joined.
    scene_archive = static_library(
      folder + '-scenes',
      scenes,
      cpp_args: suite_arguments,
      include_directories: public_include,
      dependencies: uses,
      override_options: test_options,
    )
    uses += declare_dependency(link_with: scene_archive, include_directories: '../perf')
  endif

  if sources.length() > 0
    program = executable(
      folder + '_test',
      sources,
      cpp_args: suite_arguments,
      include_directories: test_include,
      dependencies: [uses, gtest_dep],
      override_options: test_options + joined,
    )
    test(folder, program, suite: folder, protocol: 'gtest', timeout: 300)
  endif

  foreach fuzzer : fuzzers
    name = fuzzer + '_fuzz'
    source = folder / name + '.cc'
    if get_option('fuzz')
      program = executable(
        name,
        source,
        include_directories: test_include,
        dependencies: uses,
        link_args: '-fsanitize=fuzzer',
      )
      briefly = ['-seed=1', '-runs=5000', '-timeout=20']
      test(name, program, args: briefly, suite: folder, timeout: 120)
    else
      # Never built: this puts the file in compile_commands.json, for clang-tidy and editors.
      static_library(
        name,
        source,
        include_directories: test_include,
        dependencies: uses,
        build_by_default: false,
      )
    endif
  endforeach
endforeach

# It has no meson.build of its own, whose build folder would take the program's place.
sources = []
foreach name : [
  'actor',
  'calls',
  'copies',
  'eavesdropper',
  'main',
  'population',
  'run',
  'travels',
  'truth',
  'visitors',
  'watchers',
  'writes',
]
  sources += files('simulate' / name + '.cc')
endforeach
arguments = suite_arguments
if 'physics' in layers
  sources += files('simulate/bodies.cc', 'simulate/predictions.cc')
  arguments += '-DTICKWIRE_SIMULATE_BODIES'
endif
sanitized = get_option('b_sanitize') != 'none'
simulate = executable(
  'simulate',
  sources,
  cpp_args: arguments,
  include_directories: test_include,
  dependencies: [layers['shard'], layers['client'], layers.get('body_prediction', []), allocations_dep],
  override_options: joined + (sanitized ? test_options : ['optimization=1']),
)
test('simulate', simulate, args: '--seeds=' + (sanitized ? '25' : '200'), suite: 'simulate', timeout: 300)

# For `./dev soak`, which alone builds it.
executable(
  'soak',
  files('soak/bots.cc', 'soak/main.cc', 'soak/serve.cc'),
  dependencies: tickwire_dep,
  override_options: joined + ['optimization=1'],
  build_by_default: false,
)

# For `./dev limits`, which alone builds it.
if 'observe' in layers and 'ticket' in layers
  executable(
    'heavy_limits',
    files(
      'limits/admin_test.cc',
      'limits/c_test.cc',
      'limits/connections_test.cc',
      'limits/recording_test.cc',
      'limits/server_test.cc',
      'transport/rig.cc',
    ),
    include_directories: test_include,
    dependencies: [layers['observe'], layers['record'], layers['ticket'], c_layer, gtest_dep],
    override_options: test_options + joined,
    build_by_default: false,
  )
endif
