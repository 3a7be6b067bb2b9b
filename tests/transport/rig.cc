#include "transport/rig.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "tickwire/base/random.h"

namespace tickwire::testing {

Data bytes_of(std::string_view text) {
  const Bytes bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::string text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Data numbered(std::uint32_t serial, std::size_t size) {
  Data bytes(size);
  Random random(serial);
  for (std::size_t at = 0; at < size; at += 8) {
    const std::uint64_t word = random.next();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  std::memcpy(bytes.data(), &serial, sizeof serial);
  return bytes;
}

std::uint32_t serial_of(Bytes bytes) {
  std::uint32_t serial = 0;
  if (bytes.size() < sizeof serial) return UINT32_MAX;
  std::memcpy(&serial, bytes.data(), sizeof serial);
  const Data expected = numbered(serial, bytes.size());
  return std::memcmp(expected.data(), bytes.data(), bytes.size()) == 0 ? serial : UINT32_MAX;
}

Address address(std::string_view text) { return Address::parse(text).value(); }

SecretSeed seed(std::uint64_t number) {
  SecretSeed result;
  std::memcpy(result.bytes.data(), &number, sizeof number);
  return result;
}

Link link(double loss) { return Link::both_ways({.delay = 50ms, .loss = loss}); }

void set_link(Tap& end, const Link& conditions) {
  const absl::Status status = end.socket->set_link(conditions);
  if (!status.ok()) throw absl::BadStatusOrAccess(status);
}

void set_outage(Tap& end) { set_link(end, Link::both_ways({.outage = true})); }

void Record::read() {
  for (Message message; connection->receive(message); message = {}) {
    messages.push_back(std::move(message));
  }
}

std::vector<std::uint32_t> Record::serials(LaneId lane) const {
  std::vector<std::uint32_t> result;
  for (const Message& message : messages) {
    if (message.lane == lane) result.push_back(serial_of(message.bytes));
  }
  return result;
}

bool Record::acked(PacketNumber packet) const {
  return std::ranges::any_of(acks,
                             [&](const AckWindow& window) { return window.contains(packet); });
}

void Tap::commit(const Path& path, std::size_t size) {
  if (size > kMaxDatagramBytes) throw std::length_error("a datagram is too long");
  if (!filter || filter(path, reserved_.first(size))) socket->commit(path, size);
}

void ServerEnd::on_hello(Connection& connection, const Hello& hello) {
  connection.user_index = peers.size();
  peers.push_back(std::make_unique<Record>(
      Record{&connection, text(hello.application), text(hello.credential)}));
  if (accepts) listener->accept(connection, welcome, text(hello.credential)).IgnoreError();
}

void ClientEnd::on_connected(Connection& opened, Bytes welcome) {
  connection = &opened;
  greeting = text(welcome);
}

Rig::Rig(ListenerOptions options, std::uint64_t run_seed)
    : network(run_seed), next_seed_(run_seed << 32U) {
  server.socket = network.open(address("192.0.2.1:7777")).value();
  server.listener =
      Listener::create(PrivateKey::development(), std::move(options), seed(next_seed_++), server)
          .value();
}

ClientEnd& Rig::dial(const Link& conditions, DialerOptions options, const PublicKey& key) {
  ClientEnd& client = *clients.emplace_back(std::make_unique<ClientEnd>());
  client.socket = network.open(address("198.51.100.1:0"), conditions).value();
  client.dialer = Dialer::create(server.socket->local_address(), key, std::move(options),
                                 seed(next_seed_++), client)
                      .value();
  return client;
}

ClientEnd& Rig::join(const Link& conditions, DialerOptions options) {
  ClientEnd& client = dial(conditions, std::move(options));
  run_until([&] { return client.connection != nullptr || client.closed; }, 30s);
  if (client.closed) throw absl::BadStatusOrAccess(client.closed->to_status());
  if (client.connection == nullptr) throw std::runtime_error("the connect never ended");
  return client;
}

void Rig::advance(const std::function<void()>& each_step) {
  network.advance(step);
  const Instant time = now();
  const auto finish = [&](Tap& end, auto& core) {
    if (!is_turn(end)) return;
    if (core.next_deadline() <= time) core.poll(time, end);
    end.socket->flush();
    end.next_turn = std::max(end.next_turn, time - step) + end.period;
  };

  if (is_turn(server)) {
    server.socket->receive([&](const Path& path, MutableBytes bytes) {
      server.listener->receive(path, bytes, time, server);
    });
  }
  for (const auto& client : clients) {
    if (client->frozen || !is_turn(*client)) continue;
    client->socket->receive(
        [&](const Path&, MutableBytes bytes) { client->dialer->receive(bytes, time, *client); });
  }
  if (each_step) each_step();
  finish(server, *server.listener);
  for (const auto& client : clients) {
    if (!client->frozen) finish(*client, *client->dialer);
  }
}

void Rig::run(Duration span, const std::function<void()>& each_step) {
  run_until([] { return false; }, span, each_step);
}

bool Rig::run_until(const std::function<bool()>& done, Duration limit,
                    const std::function<void()>& each_step) {
  for (const Instant end = now() + limit; !done(); advance(each_step)) {
    if (now() >= end) return false;
  }
  return true;
}

}  // namespace tickwire::testing
