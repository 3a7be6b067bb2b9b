sources = files(
  'close_reason.cc',
  'congestion.cc',
  'crypto.cc',
  'dialer.cc',
  'gate.cc',
  'keys.cc',
  'lane.cc',
  'listener.cc',
  'login_format.cc',
  'message_rules.cc',
  'multiplexer.cc',
  'noise.cc',
  'session.cc',
  'session_messages.cc',
  'session_move.cc',
  'session_receive.cc',
  'session_send.cc',
  'validate.cc',
)
uses = [layers['base'], sodium_dep]

ipsec_mb = cpp.find_library(
  'IPSec_MB',
  has_headers: 'intel-ipsec-mb.h',
  required: get_option('ipsec_mb'),
)
if ipsec_mb.found()
  uses += [ipsec_mb, declare_dependency(compile_args: '-DTICKWIRE_IPSEC_MB')]
endif
