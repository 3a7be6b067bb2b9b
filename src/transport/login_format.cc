#include "transport/login_format.h"

namespace tickwire::transport {

Buffer write_hello(const Hello& hello) {
  Buffer message(2 + hello.application.size() + hello.credential.size());
  Writer out(message);
  out.put(hello.application.size(), 2);
  out.bytes(hello.application);
  out.bytes(hello.credential);
  return message;
}

std::optional<Hello> read_hello(Bytes message) {
  Reader in(message);
  const Bytes application = in.bytes(in.get<std::uint16_t>());
  if (!in.ok()) return std::nullopt;
  return Hello{application, in.rest()};
}

Buffer write_welcome(const Welcome& welcome) {
  Buffer message(sizeof(LaneLimits) + 1 + (2 * welcome.lanes.size()) + welcome.application.size());
  Writer out(message);
  out.put(welcome.upstream.max_message);
  out.put(welcome.upstream.window);
  out.put(welcome.lanes.size(), 1);
  for (const Lane& lane : welcome.lanes) {
    out.put(lane.delivery);
    out.put(lane.priority);
  }
  out.bytes(welcome.application);
  return message;
}

std::optional<Welcome> read_welcome(Bytes message) {
  Reader in(message);
  const LaneLimits upstream{in.get<std::uint32_t>(), in.get<std::uint32_t>()};
  std::vector<Lane> lanes(in.get<std::uint8_t>());
  bool sound = !lanes.empty() && lanes.size() <= kMaxLanes && upstream.window > 0 &&
               upstream.max_message <= kMaxMessageBytes;
  for (Lane& lane : lanes) {
    lane = {in.get<Delivery>(), in.get<std::uint8_t>()};
    sound = sound && lane.delivery <= Delivery::latest;
  }
  if (!sound || !in.ok()) return std::nullopt;
  return Welcome{upstream, std::move(lanes), in.rest()};
}

}  // namespace tickwire::transport
