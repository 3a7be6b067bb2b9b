#pragma once

// Rounds of logins and rooms that end in every way, to weigh the heap between them.

#include <malloc.h>

#include <iostream>

#include "shard/venue.h"

namespace tickwire::venue {

/// The bytes of the heap that are in use. Zero under a sanitizer.
inline std::int64_t live_heap_bytes() {
  // Freed blocks in glibc's cache of the thread count as used, so that is always filled first.
  for (std::size_t size = 24; size <= 1032; size += 16) {
    std::vector<std::vector<char>> blocks(16);
    for (std::vector<char>& block : blocks) block.resize(size);
  }
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

struct Badge {
  Pose pose;
  std::string user;
  std::vector<int> notes;

  void serialize(auto& ar) {
    ar(pose, user);
    field(ar, "notes", notes, owner_writes);
  }
};

/// No name of a user or a room comes twice, so whatever is kept by name shows. The main room and
/// one client stay throughout.
class Churn : public Venue {
 public:
  static constexpr int kLoginsInARound = 26;

  Churn() {
    types.entity<Badge>("Badge");
    options.tick_rate = 20;
    options.transport.connection = kImpatient;
    options.admit = [](const Login& login) -> absl::StatusOr<Admission> {
      if (login.credential.empty()) return absl::PermissionDeniedError("nobody");
      return by_credential(login);
    };
    options.plan_room = [this](const Admission&) {
      return RoomPlan{game(), {.empty_timeout = 200ms, .senders = ++rooms_ % 3}};
    };
    serve(game());
    visit("resident");
  }
  /// Its hooks count in members of this class.
  ~Churn() override { server.reset(); }

  /// Plays, lets all time out that is to, and returns the size of the heap.
  std::int64_t heap_after(int rounds) {
    for (int i = 0; i < rounds; ++i) play_round();
    run(8s);
    EXPECT_EQ(sign_of(*clients.front()), 0);
    EXPECT_EQ(server->stats().transport.connections, 1U);
    EXPECT_EQ(server->stats().rooms, 1U);
    EXPECT_EQ(joins_, leaves_ + 1);
    return live_heap_bytes();
  }

  /// The bytes by which a login makes the heap grow, once that is warm.
  double growth_for_a_login(int warming_rounds, int rounds) {
    const std::int64_t before = heap_after(warming_rounds);
    const int joins_before = joins_;
    const std::int64_t after = heap_after(rounds);
    EXPECT_GE(joins_ - joins_before, rounds * kLoginsInARound);
    std::cout << rounds * kLoginsInARound << " logins took the heap from " << before << " to "
              << after << " bytes\n";
    return static_cast<double>(after - before) / (rounds * kLoginsInARound);
  }

 private:
  static constexpr ConnectionOptions kImpatient{.silence_timeout = 300ms, .resume_grace = 100ms};

  struct Fuse : Module {
    struct Options {};
    Fuse(World& /*world*/, Options /*options*/) {}
    void run(Stage /*stage*/) override { throw std::runtime_error("as planned"); }
  };

  Game game() {
    return [this](Room& room) {
      put_up_sign(room, 0);
      room.handle<Which>([](Peer, Which) { return 0; });
      room.on_peer_message(
          kOrdered, [](Peer peer, Bytes got) { peer.try_send(kOrdered, got).IgnoreError(); });
      room.on_peer_join([this, &room](Peer peer) {
        ++joins_;
        const Ref<Badge> badge =
            room.spawn(Badge{.user = std::string(peer.user())}, {.owner = peer, .player = true});
        room.spawn(Badge{.user = std::string(500, 'u')}, {.owner = peer, .parent = badge});
        peer.look_from(badge, 50);
        peer.join_group(static_cast<GroupId>(joins_));
        if (room.peers().size() > 1) room.peers().front().hide(badge);
        room.start(ask(room, peer.id()));
      });
      room.on_peer_leave([this](Peer) { return save(); });
    };
  }

  static Task<> ask(Room& room, PeerId peer) {
    const WhichToClient question;
    const CallTo to{.peer = peer};
    const absl::StatusOr<int> reply = co_await room.call(question, to);
    reply.IgnoreError();
  }

  Task<> save() {
    Answer<> saving = blocking([this] { ++leaves_; });
    const absl::Status saved = co_await saving;
    EXPECT_EQ(saved, absl::OkStatus());
  }

  Client& visit(const std::string& credential) {
    Client& client = dial({.credential = credential,
                           .transport = {.connection = kImpatient},
                           .link = Link{},
                           .reporter = [](const absl::Status&) {}});
    client.on_message(kOrdered, [](Bytes) {});
    client.handle<WhichToClient>([](Peer, WhichToClient) { return 0; });
    client.on(Stage::fixed_update, [&client] {
      const Ref<Badge> badge = client.own_player<Badge>();
      if (!badge) return;
      badge.edit()->notes.assign(1, static_cast<int>(count(client.tick()) % 100));
      client.send_input(Stick{}).IgnoreError();
      client.tell(Which{}).IgnoreError();
      client.channel().try_send(kOrdered, Stick{}).IgnoreError();
    });
    return client;
  }

  /// As when its process is killed: the server is told nothing.
  static void kill(std::unique_ptr<Client>& client) {
    EXPECT_TRUE(client->set_link(Link::both_ways({.outage = true})).ok());
    client.reset();
  }

  void send_on(const std::string& from, const std::string& to, std::string_view prefix) {
    Room* const room = server->room(from);
    ASSERT_NE(room, nullptr);
    for (const Peer& peer : room->peers()) {
      if (peer.user().starts_with(prefix)) room->move(peer, to, from).IgnoreError();
    }
  }

  void play_round() {
    const std::string main(kMainRoom);
    const std::string stamp = " of round " + std::to_string(1'000'000 + ++round_);
    const std::array rooms{main, "closed" + stamp, "failed" + stamp, "emptied" + stamp};
    const std::array fates{"leaves", "destroyed", "killed", "kicked", "replaced"};
    const auto user = [&](std::size_t i) { return fates[i % 5] + std::to_string(i) + stamp; };
    for (std::size_t i = 0; i < 20; ++i) visit(user(i) + "@" + rooms[i / 5]);
    visit("");
    visit("killed in its handshake").poll();
    kill(clients.back());
    clients.pop_back();
    run(160ms);

    send_on(main, rooms[3], "resident");
    send_on(rooms[1], rooms[2], "killed");
    send_on(rooms[2], main, "leaves");
    for (std::size_t i = 0; i < 20; ++i)
      server->rooms().send_to_user(user(i), kOrdered, Stick{}).IgnoreError();
    run(160ms);

    // Some of these second logins are still in their rooms when those end.
    for (std::size_t i = 4; i < 20; i += 5) visit(user(i) + "@" + rooms[(i / 5 + 1) % 3]);
    for (std::size_t i = 0; i < 20; i += 5) {
      clients[1 + i]->close();
      clients[2 + i].reset();
      kill(clients[3 + i]);
      server->room(rooms[i / 5])->find_peer(clients[4 + i]->peer_id()).kick("out");
    }
    std::erase(clients, nullptr);
    send_on(rooms[3], main, "resident");
    run(160ms);
    server->rooms().close(rooms[1]);
    server->room(rooms[2])->add<Fuse>();
    run(160ms);
    clients.resize(1);
    std::erase_if(reports, [](auto& text) { return text.find("as planned") != text.npos; });
    EXPECT_EQ(std::exchange(reports, {}), Log{});
  }

  int round_ = 0;
  int rooms_ = 0;
  int joins_ = 0;
  int leaves_ = 0;
};

}  // namespace tickwire::venue
