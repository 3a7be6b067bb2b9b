hello = executable('hello', 'hello/hello.cc', dependencies: tickwire_dep)
test('hello', hello, suite: 'shard', timeout: 10)

carried = executable('carried', 'embed/carried.cc', dependencies: tickwire_dep)
test('carried', carried, suite: 'shard', timeout: 10)

if cpp.has_header('asio/version.hpp', required: examples_option)
  in_asio = executable('in_asio', 'embed/in_asio.cc', dependencies: tickwire_dep)
  test('in_asio', in_asio, suite: 'shard', timeout: 10)
endif

# Linked as C++ only so that a sanitizer brings the run time that the library needs.
add_languages('c', native: false)
hello_c = executable(
  'hello-c',
  'hello_c/hello.c',
  dependencies: tickwire_c_dep,
  link_language: 'cpp',
  override_options: ['c_std=c99'],
)
test('hello_c', hello_c, suite: 'c_api', timeout: 10)

rooms = executable('rooms', 'rooms/rooms.cc', dependencies: tickwire_dep)
test('rooms', rooms, suite: 'shard', timeout: 30)

lobby = executable('lobby', 'lobby/lobby.cc', dependencies: tickwire_dep)
script = files('../tests/shard/lobby_test.py')
test('lobby', find_program('python3'), args: [script, lobby], suite: 'shard', timeout: 60)

if tickwire_observe_dep.found()
  profiling = executable('profiling', 'profiling/profiling.cc', dependencies: tickwire_observe_dep)
  script = files('../tests/observe/walk_test.py')
  test('profiling', find_program('python3'), args: [script, profiling], suite: 'observe', timeout: 60)
endif

echo = executable('echo', 'echo/echo.cc', dependencies: tickwire_dep)

if is_variable('pythons')
  if pythons['dissononce'].found()
    script = files('../tests/endpoint/python_client_test.py')
    test('python_client', pythons['dissononce'], args: [script, echo], suite: 'endpoint', timeout: 120)
  endif
  if pythons['jwt'].found() and tickwire_tickets_dep.found()
    script = files('../tests/cli/cli_test.py')
    test('cli', pythons['jwt'], args: [script, tickwire_program, echo], suite: 'cli', timeout: 120)
  endif
endif

# These open a window, so they are built and not run.
sdl_dep = dependency(
  'sdl2',
  include_type: 'system',
  default_options: wrapped,
  required: examples_option,
)
window_dep = []
if sdl_dep.found()
  play_uses = [tickwire_dep, sdl_dep]
  play_dep = declare_dependency(
    link_with: static_library('play', 'play/session.cc', 'play/window.cc', dependencies: play_uses),
    dependencies: play_uses,
  )
  window_dep = declare_dependency(compile_args: '-DFOOTBALL_WINDOW', dependencies: play_dep)
  executable('shooter', 'shooter/shooter.cc', dependencies: play_dep)
  if tickwire_physics_dep.found()
    executable('cubes', 'cubes/cubes.cc', dependencies: [play_dep, tickwire_physics_dep])
  endif
endif

if libraries['tickwire-hosting'].found()
  fleet = [
    executable('fleet_server', 'fleet/server.cc', dependencies: libraries['tickwire-hosting']),
    executable('fleet_player', 'fleet/player.cc', dependencies: tickwire_dep),
  ]
  if is_variable('pythons') and pythons['jwt'].found()
    test(
      'fleet',
      pythons['jwt'],
      args: [files('../tests/hosting/fleet_test.py'), meson.project_build_root()],
      depends: [fleet, tickwire_program],
      suite: 'hosting',
      timeout: 120,
    )
  endif
endif

if tickwire_physics_dep.found() and libraries['tickwire-hosting'].found()
  football = executable(
    'football',
    'football/check.cc',
    'football/game.cc',
    'football/guest.cc',
    'football/main.cc',
    'football/referee.cc',
    'football/screen.cc',
    dependencies: [tickwire_physics_dep, libraries['tickwire-hosting'], window_dep],
    override_options: joined,
  )
  test('football', football, suite: 'body_prediction', timeout: 120)
endif
