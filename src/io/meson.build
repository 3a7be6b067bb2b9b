sources = files(
  'carrier.cc',
  'delay_line.cc',
  'link.cc',
  'linked_socket.cc',
  'reactor.cc',
  'resolve.cc',
  'system_address.cc',
  'virtual_network.cc',
)
uses = [layers['task'], threads_dep]
if host_machine.system() == 'windows'
  sources += files('winsock_socket.cc')
  uses += cpp.find_library('ws2_32')
else
  sources += files('descriptor.cc', 'open_socket.cc', 'outbox.cc', 'system_socket.cc', 'udp.cc')
endif
if with_server
  sources += files('cpu.cc', 'cpu_quota.cc', 'epoll_socket.cc', 'ring.cc', 'uring_socket.cc')
  uses += dependency('liburing', include_type: 'system', default_options: wrapped)
endif
