flags_dep = []
foreach component : ['flags', 'flags_parse', 'flags_usage']
  flags_dep += dependency('absl_' + component, include_type: 'system', default_options: wrapped)
endforeach

subdir('reference')
subdir('transport')

executable(
  'transport_core',
  'transport_core.cc',
  include_directories: private_include,
  dependencies: layers['transport'],
)

if benchmark_dep.found()
  executable(
    'model',
    'model.cc',
    '../tests/replication/rig.cc',
    include_directories: [private_include, '../tests'],
    dependencies: [tickwire_dep, benchmark_dep],
    override_options: joined,
  )
endif

if libraries['tickwire-hosting'].found()
  # For `./dev bench`. It links the C interface's archive, to put that on a virtual network.
  executable(
    'interface_sweeper',
    'sweep/c_cases.cc',
    'sweep/command_cases.cc',
    'sweep/http_cases.cc',
    'sweep/interfaces.cc',
    'sweep/main.cc',
    'sweep/stand.cc',
    include_directories: private_include,
    dependencies: [c_layer, layers['hosting'], layers['record'], json_dep],
    override_options: joined,
    build_by_default: false,
  )
endif

if not tickwire_physics_dep.found()
  assert(not perf_option.enabled(), 'The load tool needs the physics module, and so ODE.')
  subdir_done()
endif

executable(
  'beside_ode',
  'physics/beside_ode.cc',
  dependencies: [tickwire_physics_dep, ode_dep, flags_dep],
)

executable(
  'sweeper',
  'sweep/bodies.cc',
  'sweep/cases.cc',
  'sweep/main.cc',
  'sweep/nesting.cc',
  'sweep/stand.cc',
  dependencies: [tickwire_physics_dep, json_dep],
  override_options: joined,
)

scene_library = static_library(
  'scenes',
  'scenes/asteroids.cc',
  'scenes/checker.cc',
  'scenes/crowd.cc',
  'scenes/cubes.cc',
  'scenes/motion.cc',
  dependencies: tickwire_physics_dep,
)

executable(
  'c_crowd',
  'c_crowd.cc',
  include_directories: reference_include,
  link_with: [harness, scene_library],
  dependencies: [reference_deps, tickwire_physics_dep, tickwire_c_dep],
)

scene_program = executable(
  'scene',
  'scenes/bots.cc',
  'scenes/main.cc',
  'scenes/replay.cc',
  'scenes/serve.cc',
  'scenes/tool.cc',
  link_with: scene_library,
  cpp_args: '-DSCENES_HAVE_ADMIN=@0@'.format(tickwire_observe_dep.found().to_int()),
  dependencies: [tickwire_physics_dep, tickwire_observe_dep, flags_dep, json_dep],
  override_options: joined,
)

if tests_option.allowed()
  test(
    'load tool',
    find_program('python3'),
    args: [files('tool_test.py'), scene_program],
    suite: 'shard',
    timeout: 120,
  )
endif
