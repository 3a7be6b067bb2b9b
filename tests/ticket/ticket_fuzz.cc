// The input is tried as a token and as a key, and then signed, so that it reaches the claims.

#include <cstdlib>

#include "ticket/signature.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace tw = tickwire;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const tw::TicketKey key = *tw::TicketKey::parse("a secret that is at least 32 bytes long");
  const tw::TicketGate gate =
      *tw::TicketGate::create(key, {.server = "s", .clock = [] { return tw::TicketTime(); }});
  if (gate.redeem(input).ok()) std::abort();
  tw::TicketKey::parse(input).IgnoreError();

  const std::string text(input);
  for (const std::string& claims :
       {text, R"({"sub":"u","aud":"s","iat":0,"exp":9,"data":)" + text + "}"}) {
    std::string token =
        tw::ticket::to_base64url(R"({"alg":"HS256"})") + '.' + tw::ticket::to_base64url(claims);
    token += '.' + *tw::ticket::sign(key, token);
    if (gate.redeem(token).ok() && gate.redeem(token).ok()) std::abort();
  }
  return 0;
}
