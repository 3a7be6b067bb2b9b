// The limits on entities, rooms and servers that take too long, or too much memory, for every run.

#include "c_api/untyped.h"
#include "shard/churn.h"
#include "tickwire/ticket/ticket.h"

namespace tickwire::venue {
namespace {

class HeavyLimits : public Venue {
 protected:
  HeavyLimits() { options.shards = 1; }

  bool run_until(Duration limit, absl::FunctionRef<bool()> done) {
    for (Duration passed{}; passed < limit && !done(); passed += 100ms) run(100ms);
    return done();
  }

  bool reported(std::string_view words) {
    return reports.size() == 1 && reports[0].find(words) != std::string::npos;
  }
};

TEST_F(HeavyLimits, EntitiesThatOneClientHolds) {
  constexpr std::size_t kMost = std::size_t{16'384} * 64;
  serve([](World&) {});
  Room& room = *server->room();
  const Ref<Sign> first = room.spawn(Sign{});
  for (std::size_t i = 1; i < kMost; ++i) room.spawn(Sign{});
  run(2s);
  const Client& client = join({});
  ASSERT_TRUE(run_until(60s, [&] { return client.count<Sign>() == kMost; }));
  EXPECT_EQ(server->stats().entries_refused, 0U);
  const Ref<Sign> last = room.spawn(Sign{});
  run(2s);
  EXPECT_EQ(client.count<Sign>(), kMost);
  EXPECT_GT(server->stats().entries_refused, 0U);
  EXPECT_TRUE(reported("the limit of 16384 streams"));
  room.despawn(first);
  run(1s);
  EXPECT_TRUE(client.find(last.id()));
}

/// Each item takes a page of memory, and a bit or a byte on the wire.
struct Tomes {
  struct Page {
    bool read = false;
    std::array<char, 4095> unsent{};

    void serialize(auto& ar) { ar(read); }
  };

  std::vector<Page> pages;

  void serialize(auto& ar) { ar(pages); }
};

TEST_F(HeavyLimits, TheMemoryOfAValueOnAClient) {
  types.entity<Tomes>("Tomes");
  const Ref<Tomes> tomes = open("a", 1).spawn(Tomes{});
  // 256 MiB and 256 KiB, and 64 bytes for each of its own, which is a sixty-third more.
  for (const std::size_t pages : {66'600U, 66'700U}) {
    clients.clear();
    tomes.edit()->pages.resize(pages);
    const Client& client = join({.room = "a", .reporter = options.reporter});
    run(2s);
    if (pages == 66'600) {
      EXPECT_EQ(client.find<Tomes>(tomes.id())->pages.size(), pages);
    } else {
      EXPECT_EQ(client.channel().close_reason().value().code, CloseCode::protocol_error);
      EXPECT_TRUE(reported("memory"));
    }
  }
}

struct Atlas {
  std::array<std::string, 5> maps;

  void serialize(auto& ar) { ar(maps[0], maps[1], maps[2], maps[3], maps[4]); }
};

TEST_F(HeavyLimits, AllTheValuesOfOneEntity) {
  types.entity<Atlas>("Atlas");
  const Ref<Atlas> atlas = open("a", 1).spawn(Atlas{});
  for (std::string& map : atlas.edit()->maps) map.assign(((16 << 20) - 200) / 5, 'm');
  const Client& under = join({.room = "a"});
  EXPECT_TRUE(run_until(60s, [&] { return under.find<Atlas>(atlas.id())->maps == atlas->maps; }));
  atlas.edit()->maps[0].append(200, 'm');
  const Client& over = join({.room = "a"});
  run(1s);
  EXPECT_EQ(over.channel().close_reason().value().code, CloseCode::overflow);
  EXPECT_TRUE(reported("the values of one entity"));
}

TEST_F(HeavyLimits, TheLargestValueReachesAHundredClientsThatJoinAtOnce) {
  types.entity<Atlas>("Atlas");
  const Ref<Atlas> atlas = open("a", 1).spawn(Atlas{{std::string((4 << 20) - 4, 'm')}});
  for (int i = 0; i < 100; ++i) dial({.room = "a"}, {.delay = 10ms});
  const auto has_it = [&](const std::unique_ptr<Client>& client) {
    const Ref<Atlas> copy = client->find<Atlas>(atlas.id());
    return copy && copy->maps[0].size() == atlas->maps[0].size();
  };
  EXPECT_TRUE(run_until(60s, [&] { return std::ranges::all_of(clients, has_it); }));
  EXPECT_EQ(server->stats().transport.overflows, 0U);
}

TEST_F(HeavyLimits, AServerAndAClientOfTheMostEntityTypes) {
  EntityType type = types.entity_types()[0];
  static const std::vector<detail::ValueType> structs(4095, *type.value);
  for (const detail::ValueType& each : structs) {
    type.name = std::to_string(types.entity_types().size());
    type.value = &each;
    (types.*detail::Untyped::kAddEntity)(type);
  }
  open("a", 1);
  EXPECT_EQ(sign_of(join({.room = "a"})), 1);
}

TEST_F(HeavyLimits, Rooms) {
  for (int i = 1; i <= 10'000; ++i) open(std::to_string(i), i);
  Answer<> made = server->rooms().create("more", [](World&) {});
  EXPECT_TRUE(says(made.wait({}), "max_rooms"));
  EXPECT_EQ(sign_of(join({.room = "10000"})), 10'000);
}

TEST_F(HeavyLimits, Clients) {
  open("a", 1, {.tick_rate = 5, .listed = true});
  for (int batch = 0; batch < 8; ++batch) {
    for (int i = 0; i < 512; ++i) dial({.room = "a"});
    run(500ms);
  }
  const Client& more = join({.room = "a"});
  run(500ms);
  EXPECT_EQ(std::ranges::count(clients, 1, [](const auto& each) { return sign_of(*each); }), 4096);
  EXPECT_EQ(more.channel().close_reason().value().code, CloseCode::server_full);
}

TEST_F(HeavyLimits, Shards) {
  ServerOptions most{.listen = "127.0.0.1:0", .shards = 256};
  EXPECT_TRUE(says(Server::start(types, most).status(), "give 1 to 255"));
  most.shards = 255;
  const auto real = Server::start(types, most).value();
  const auto game = [](World& world) { put_up_sign(world, 7); };
  ASSERT_TRUE(real->rooms().create("last", game, {.listed = true, .shard = 254}).wait(30s).ok());
  const auto client =
      Client::connect(types, {.server = real->address().to_string(), .room = "last"}).value();
  const Instant end = std::chrono::steady_clock::now() + 10s;
  while (sign_of(*client) != 7 && std::chrono::steady_clock::now() < end) client->poll_until(end);
  EXPECT_EQ(sign_of(*client), 7);
}

TEST_F(HeavyLimits, UsedTickets) {
  const TicketKey key = TicketKey::generate();
  const TicketGate gate =
      TicketGate::create(key, {.server = "eu", .clock = [] { return TicketTime(); }}).value();
  const auto redeem = [&] {
    return gate
        .redeem(
            issue_ticket(
                key,
                {.user = "ada", .server = "eu", .expires = TicketTime(60s), .issued = TicketTime()})
                .value())
        .status();
  };
  for (int i = 0; i < 100'000; ++i) ASSERT_EQ(redeem(), absl::OkStatus());
  EXPECT_TRUE(absl::IsResourceExhausted(redeem()));
}

TEST_F(Churn, TensOfThousandsOfLoginsLeaveNothingOnTheHeap) {
  EXPECT_LT(growth_for_a_login(200, 800), 0.5);
}

}  // namespace
}  // namespace tickwire::venue
