// Everything after decryption, on either side. The input is a script for a peer that has the keys.

#include <algorithm>

#include "transport/message_rules.h"
#include "transport/raw_peer.h"

namespace {

using namespace tickwire;
using namespace tickwire::transport;
using testing::RawPeer;

constexpr std::size_t kClientMessageBytes = 5000;
constexpr std::size_t kUnreadBytes = 8000;

/// A well-formed message or fragment frame, which random bytes would seldom be.
void send_fragment(RawPeer& peer, Reader& script) {
  std::array<std::byte, kMaxStateBytes> plain{};
  Writer out(plain);
  const auto lane = script.get<std::size_t>(1) % 5;
  const auto sequence = script.get<std::int8_t>();
  const auto size = script.get<std::size_t>(2) % (2 * kClientMessageBytes);
  const std::size_t index = script.get<std::size_t>(1) % (1 + (size / kFragmentBytes));
  const bool whole = size <= kFragmentBytes;
  out.put(static_cast<std::size_t>(whole ? FrameType::message : FrameType::fragment) + lane, 1);
  out.put(sequence, 4);
  out.put(size, whole ? 2 : 4);
  if (!whole) out.put(index, 2);
  out.claim(whole ? size : std::min(size - (index * kFragmentBytes), kFragmentBytes));
  peer.send_frames(out.written());
}

void send_ack(RawPeer& peer, const Connection& connection, Reader& script) {
  std::array<std::byte, 6 + 2> plain{};
  Writer out(plain);
  out.put(static_cast<std::size_t>(FrameType::ack) + 2, 1);
  const std::uint64_t sent = connection.stats().datagrams_sent;
  out.put(sent - (script.get<std::uint8_t>() % (sent + 1)), 3);
  out.put(script.get<std::uint32_t>());
  peer.send_frames(plain);
}

void use(RawPeer& peer, Connection& connection, Reader& script) {
  static const std::vector<std::byte> zeros(UINT16_MAX);
  const auto choice = script.get<std::uint8_t>();
  const auto lane = static_cast<LaneId>(choice / 8 % 5);
  Message message;
  if (choice % 8 < 2) {
    connection.send(lane, Bytes(zeros).first(script.get<std::uint16_t>())).IgnoreError();
  } else if (choice % 8 == 2) {
    connection.send_state(Bytes(zeros).first(script.get<std::size_t>(2) % (kMaxStateBytes + 1)),
                          peer.now, peer.sink);
  } else if (choice % 8 == 3) {
    connection.receive(message);
  } else if (choice == UINT8_MAX) {
    connection.close({});
  } else {
    send_ack(peer, connection, script);
  }
}

void check(const Connection& connection, bool on_server) {
  const ConnectionStats stats = connection.stats();
  const std::size_t most = kUnreadBytes + (5 * (kClientMessageBytes + kMessageCost));
  if (on_server && stats.unread_bytes > most) std::abort();
  if (stats.send_rate < 8000 || stats.send_rate > ConnectionOptions().max_send_rate) std::abort();
  if (stats.round_trip < Duration{} || !(stats.loss >= 0 && stats.loss <= 1)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Reader script(std::as_bytes(std::span(data, size)));
  const auto mode = script.get<std::uint8_t>();
  const bool on_server = mode % 2 == 0;
  RawPeer peer(on_server ? RawPeer::Facing::listener : RawPeer::Facing::dialer,
               {.max_client_message_bytes = kClientMessageBytes, .max_unread_bytes = kUnreadBytes});
  if (mode % 8 >= 2) peer.log_in();

  while (!script.empty()) {
    const auto step = script.get<std::uint8_t>();
    const std::size_t amount = step / 8U;
    if (step % 8 == 0) {
      peer.send_frames(script.bytes(amount));
    } else if (step % 8 == 1) {
      send_fragment(peer, script);
    } else if (step % 8 == 2) {
      peer.now += std::chrono::milliseconds(amount * amount * amount / 4);
      peer.poll();
    } else if (step % 8 == 3) {
      peer.packet += static_cast<std::uint64_t>(script.get<std::int8_t>());
      peer.path.remote.port = static_cast<std::uint16_t>(amount % 2);
      peer.send_frames(script.bytes(amount / 2), Kind::state);
    } else if (peer.events.connection != nullptr) {
      use(peer, *peer.events.connection, script);
    }
    if (peer.events.connection != nullptr) check(*peer.events.connection, on_server);
  }
  peer.poll();
  return 0;
}
