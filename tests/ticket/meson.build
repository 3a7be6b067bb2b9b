fuzzers = ['ticket']

if pythons['jwt'].found()
  pyjwt_tickets = custom_target(
    output: 'pyjwt_tickets.json',
    input: 'pyjwt_tickets.py',
    command: [pythons['jwt'], '@INPUT@'],
    capture: true,
  )
  sources = [files('limits_test.cc', 'ticket_test.cc'), pyjwt_tickets]
  uses += [
    layers['endpoint'],
    declare_dependency(compile_args: '-DTICKWIRE_PYJWT_TICKETS="@0@"'.format(pyjwt_tickets.full_path())),
  ]
endif
