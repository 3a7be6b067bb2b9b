#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "transport/dialer.h"
#include "transport/handshake.h"
#include "transport/listener.h"

namespace tickwire::testing {

/// Keeps the datagrams that are sent, without allocating once it has grown.
class Capture final : public DatagramSink {
 public:
  MutableBytes reserve() override {
    if (slots_.size() == count_) slots_.emplace_back();
    return slots_[count_].bytes;
  }
  void commit(const Path& /*path*/, std::size_t size) override {
    if (size > kMaxDatagramBytes) std::abort();
    slots_[count_++].size = size;
  }

  [[nodiscard]] std::size_t size() const { return count_; }
  Bytes operator[](std::size_t i) const { return Bytes(slots_.at(i).bytes).first(slots_[i].size); }
  void clear() { count_ = 0; }

 private:
  struct Slot {
    std::array<std::byte, kMaxDatagramBytes> bytes{};
    std::size_t size = 0;
  };
  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

/// Accepts everyone, and aborts on an event that comes out of order.
class StrictEvents final : public ListenerEvents, public DialerEvents {
 public:
  void on_hello(Connection& greeted, const Hello& /*hello*/) override {
    on_connected(greeted, {});
    listener->accept(greeted, {}).IgnoreError();
  }
  void on_connected(Connection& opened, Bytes /*welcome*/) override {
    if (closed || connection != nullptr) std::abort();
    connection = &opened;
  }
  bool on_state(Connection& from, PacketNumber /*packet*/, Bytes payload) override {
    if (&from != connection) std::abort();
    return payload.size() % 2 == 0;
  }
  void on_readable(Connection& from) override {
    if (&from != connection) std::abort();
  }
  void on_closed(Connection& /*ended*/, const CloseReason& reason) override {
    if (closed || reason.to_status().ok()) std::abort();
    closed = reason;
    connection = nullptr;
  }

  Listener* listener = nullptr;
  Connection* connection = nullptr;
  std::optional<CloseReason> closed;
};

/// Does the handshake with a real listener or dialer, and then seals whatever it is given.
class RawPeer {
 public:
  enum class Facing : bool { dialer, listener };

  explicit RawPeer(Facing facing, ListenerOptions options = {}) {
    facing == Facing::listener ? meet_listener(std::move(options)) : meet_dialer();
  }

  void send_frames(Bytes plain, transport::Kind kind = transport::Kind::frames) {
    std::array<std::byte, kMaxDatagramBytes> datagram{};
    transport::Writer out(datagram);
    out.put(kind);
    out.put(++packet, 3);
    if (listener_) out.bytes(id_);
    const Bytes header = out.written();
    aead_->seal(key_, packet, header, plain, out.claim(plain.size() + transport::kTagBytes).data());
    sink.clear();
    if (listener_) listener_->receive(path, out.written(), now, sink);
    if (dialer_) dialer_->receive(out.written(), now, sink);
  }

  /// Sends an empty hello, or a welcome with one lane of each kind.
  void log_in() {
    constexpr std::array<std::uint8_t, 9> kHello{0x40, 0, 0, 0, 0, 2, 0, 0, 0};
    constexpr std::array<std::uint8_t, 24> kWelcome{0x40, 0, 0, 0, 0, 17, 0, 0, 0, 1, 0, 0,
                                                    0,    1, 0, 4, 0, 0,  1, 0, 2, 0, 3, 0};
    send_frames(listener_ ? Bytes(std::as_bytes(std::span(kHello)))
                          : Bytes(std::as_bytes(std::span(kWelcome))));
    poll();
  }

  void poll() {
    sink.clear();
    listener_ ? listener_->poll(now, sink) : dialer_->poll(now, sink);
    if ((listener_ ? listener_->next_deadline() : dialer_->next_deadline()) < Instant{})
      std::abort();
  }

  StrictEvents events;
  Capture sink;
  Instant now{};
  Path path;
  std::uint64_t packet = 0;

 private:
  void meet_listener(ListenerOptions options) {
    listener_ = Listener::create(PrivateKey::development(), std::move(options), {}, events).value();
    events.listener = listener_.get();
    transport::Initiation initiation;
    transport::Noise noise(initiation.suite, initiation.prologue(), PublicKey::development().bytes);
    transport::Writer out(initiation.message);
    if (!noise.write_first({std::byte{8}}, {}, out)) std::abort();
    Capture first;
    initiation.send(path, first);
    listener_->receive(path, first[0], now, sink);
    poll();
    if (!noise.read_second(sink[0].subspan(1 + sizeof(transport::Echo)), id_)) std::abort();
    aead_->expand(noise.split().upstream, key_);
  }

  void meet_dialer() {
    dialer_ = Dialer::create({}, PublicKey::development(), {.connection = {.allow_aes = false}}, {},
                             events)
                  .value();
    poll();
    const transport::Initiation initiation = transport::Initiation::parse(sink[0]).value();
    transport::Noise noise(initiation.suite, initiation.prologue(), PublicKey::development().bytes);
    std::array<std::byte, transport::kResponseBytes> response{};
    transport::Writer out(response);
    out.put(transport::Kind::response);
    out.put(initiation.echo());
    if (!noise.read_first(PrivateKey::development().secret_bytes(), initiation.message, {}) ||
        !noise.write_second({std::byte{8}}, id_, out)) {
      std::abort();
    }
    aead_->expand(noise.split().downstream, key_);
    dialer_->receive(response, now, sink);
  }

  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Dialer> dialer_;
  const transport::Aead* aead_ = transport::Aead::best(transport::Suite::chacha);
  std::array<std::byte, sizeof(transport::ConnectionId)> id_{};
  transport::ExpandedKey key_;
};

}  // namespace tickwire::testing
