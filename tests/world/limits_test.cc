// Each limit of docs/limits.md on values, entities and calls, just under and just over.

#include "c_api/untyped.h"
#include "world/game.h"

namespace tickwire::testing {
namespace {

using Limits = Game;

template <std::size_t Count>
struct Words {
  std::array<std::uint32_t, Count> words{};

  void serialize(auto& ar) { ar(words); }
};

/// It is encoded in exactly `size` bytes.
struct Filler {
  std::size_t size = 0;

  void save(BitOutputArchive& ar) const { ar.bits().write_bytes(std::vector<std::byte>(size)); }
  void load(BitInputArchive& ar) { size = ar.bits().take_rest().size(); }
};
struct LooseFiller : Filler {};

/// Each link is one level.
struct Chain {
  int links = 0;

  void save(BitOutputArchive& ar) const {
    ar(links > 1);
    if (links > 1) ar(Chain{links - 1});
  }
  void load(BitInputArchive& ar) {
    Chain rest;
    if (ar.bits().read_bit()) ar(rest);
    links = rest.links + 1;
  }
};

TEST(LimitsOfTypes, WordsOfFixedSize) {
  EXPECT_TRUE(Schema().entity<Words<208>>("W").status().ok());
  EXPECT_FALSE(Schema().entity<Words<209>>("W").status().ok());
}

TEST(LimitsOfTypes, HowMany) {
  EntityType type = Schema().entity<Words<1>>("W").entity_types()[0];
  const std::vector<detail::ValueType> structs(4097, *type.value);
  Schema schema;
  for (const detail::ValueType& each : structs) {
    ASSERT_TRUE(schema.status().ok());
    type.name = std::to_string(schema.entity_types().size());
    type.value = &each;
    (schema.*detail::Untyped::kAddEntity)(type);
  }
  EXPECT_EQ(schema.status().message(), "entity type \"4096\" is past the limit of 4096");
}

struct Stepped {
  static inline double step = 0;
  float value = 0;

  void serialize(auto& ar) { field(ar, "value", value, precision(step)); }
};

TEST(LimitsOfTypes, APrecision) {
  for (const double step : {0.99e-30, 1e-30, 1e30, 1.01e30}) {
    Stepped::step = step;
    EXPECT_EQ(Schema().entity<Stepped>("S").status().ok(), step == 1e-30 || step == 1e30) << step;
  }
}

TEST(LimitsOfTypes, TheTimeBetweenSends) {
  EXPECT_EQ(replication::period_of(1.0 / 3599, 60), 3599U * 60);
  EXPECT_EQ(replication::period_of(1.0 / 3601, 60), 3600U * 60);
}

TEST(LimitsOfRoundTrips, ForDeltas) {
  const auto all_whole_at = [](int delay) {
    Rig rig;
    rig.join({.delay = delay});
    const Ref<Score> score = rig.world.spawn(Score{});
    rig.world.on(Stage::update, [score] { ++score.edit()->points; });
    rig.step(200);
    const auto before = rig.sender.stats().sent;
    rig.step(100);
    EXPECT_EQ(rig.sender.stats().sent.records - before.records, 100U);
    return rig.sender.stats().sent.absolute_records - before.absolute_records == 100;
  };
  // The rig adds a tick to the two ways.
  EXPECT_FALSE(all_whole_at(31));
  EXPECT_TRUE(all_whole_at(32));
}

TEST(LimitsOfRoundTrips, ForAcks) {
  const auto falls_silent_at = [](int delay) {
    Rig rig;
    const RigClient& client = rig.join({.delay = delay});
    rig.world.spawn(Score{});
    rig.step(600);
    EXPECT_EQ(client.world.count<Score>(), 1U);
    const std::uint64_t before = client.datagrams;
    rig.step(300);
    return client.datagrams == before;
  };
  EXPECT_TRUE(falls_silent_at((180 + 64) / 2));
  EXPECT_FALSE(falls_silent_at(((180 + 64) / 2) + 1));
}

TEST(LimitsOfTypes, EntitiesThatEnterInATick) {
  Rig rig;
  const RigClient& client = rig.join();
  rig.sender.set_link_rate(client.viewer, 250'000'000);
  rig.step(10);
  for (int i = 0; i < 16'385; ++i) rig.world.spawn(Score{});
  rig.step();
  EXPECT_EQ(client.world.count<Score>(), 16'384U);
  rig.step();
  EXPECT_EQ(client.world.count<Score>(), 16'385U);
}

struct Muster {
  std::vector<Reference<Score>> scores;

  void serialize(auto& ar) { ar(scores); }
};

TEST(LimitsOfTypes, EntitiesThatAnUnreliableCallNames) {
  Rig rig(test_schema().call<Muster>("Muster", {To::everyone, Callers::server, unreliable}));
  rig.join();
  std::vector<Ref<Score>> scores(2049);
  for (Ref<Score>& score : scores) score = rig.world.spawn(Score{});
  rig.step(30);
  int cards = 0;
  rig.on_mail = [&](replication::MailLane, Bytes) { ++cards; };
  for (const std::size_t changed : {2049U, 2048U}) {
    for (const Ref<Score> score : std::span(scores).first(changed)) ++score.edit()->points;
    EXPECT_TRUE(rig.world.tell(Muster{{scores.begin(), scores.end()}}).ok());
    rig.step(30);
    EXPECT_EQ(cards, changed == 2048 ? 1 : 0);
  }
}

TEST(LimitsOfTypes, Importance) {
  for (const float each : {0.125F, 8.0F})
    EXPECT_TRUE(SendOptions{.importance = each}.validate().ok());
  for (const float each : {0.124F, 8.1F})
    EXPECT_FALSE(SendOptions{.importance = each}.validate().ok());
}

TEST(LimitsOfTypes, TickRate) {
  for (const int rate : {1, 1000}) EXPECT_TRUE(LocalWorld(Schema(), rate).step().ok());
  for (const int rate : {0, 1001}) EXPECT_THROW(LocalWorld(Schema(), rate), UsageError);
}

TEST(LimitsOfTypes, Nesting) {
  std::array<std::byte, 64> buffer{};
  Chain read;
  EXPECT_TRUE(decode(encode(Chain{256}, buffer).value(), read).ok());
  EXPECT_EQ(read.links, 256);
  EXPECT_FALSE(encode(Chain{257}, buffer).ok());
  std::fill_n(buffer.begin(), 32, std::byte{0xff});
  buffer[32] = {};
  EXPECT_EQ(decode(Bytes(buffer).first(33), read).message(), "the message nests too deeply");
}

TEST(LimitsOfTypes, MemoryThatAMessageAsksFor) {
  // Each item takes a kibibyte of memory and one bit of the message.
  const auto admits = [](std::uint64_t items) {
    const std::array<std::byte, 160> message{};
    BitInputArchive ar(message);
    ar.expect_items_of(1024);
    return ar.admit(items) == items;
  };
  EXPECT_TRUE(admits(256 + 10));
  EXPECT_FALSE(admits(256 + 11));
}

TEST(LimitsOfTypes, AnInput) {
  const Schema schema = Schema().input<Filler>("Filler");
  const auto set = [&](const Filler& input) {
    return detail::InputSender().set(*schema.input_type(), detail::bytes_of(input)).ok();
  };
  EXPECT_TRUE(set({512}));
  EXPECT_FALSE(set({513}));
}

TEST(LimitsOfTypes, PressesThatSurviveANewerInput) {
  detail::PressFilter carrying{.carried = UINT32_MAX};
  for (int i = 1; i <= 32; ++i) EXPECT_EQ(carrying.filter(false), i <= 31) << i;
}

TEST(LimitsOfTypes, ACall) {
  CallOptions options{.to = To::everyone, .callers = Callers::server};
  Schema schema = Schema().call<Filler>("Filler", options);
  options.delivery = unreliable;
  Rig rig(schema.call<LooseFiller>("LooseFiller", options));
  std::vector<std::size_t> sizes;
  World& client = rig.join().world;
  client.handle<Filler>([&](Peer, Filler filler) { sizes.push_back(filler.size); });
  client.handle<LooseFiller>([&](Peer, LooseFiller filler) { sizes.push_back(filler.size); });
  rig.step(2);
  EXPECT_TRUE(rig.world.tell(Filler{4 << 20}).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(rig.world.tell(Filler{(4 << 20) + 1})));
  EXPECT_TRUE(rig.world.tell(LooseFiller{{16 << 10}}).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(rig.world.tell(LooseFiller{{(16 << 10) + 1}})));
  rig.step(2);
  EXPECT_EQ(sizes, (std::vector<std::size_t>{4 << 20, 16 << 10}));
}

TEST(LimitsOfTypes, StateThatWaitsForAFrame) {
  const Schema schema = test_schema();
  replication::Receiver receiver(schema);
  std::array<std::byte, 1024> datagram{};
  BitWriter out(datagram);
  replication::Header{.tick = 1}.write(out);
  std::uint64_t taken = 0;
  while (taken < 5000 && receiver.offer(PacketNumber{taken + 1}, datagram)) ++taken;
  EXPECT_EQ(taken, 4096U);
}

TEST_F(Limits, AValue) {
  // Its length takes four bytes.
  const std::string longest((4 << 20) - 4, 'x');
  const Ref<Hero> hero = server.spawn(Hero{.name = longest});
  rig.step(20);
  hero.edit()->name = std::string(longest.size() + 1, 'y');
  rig.step(20);
  EXPECT_TRUE(copy(ann, hero)->name == longest);
  EXPECT_TRUE(reported("it takes 4194305 bytes, and the limit is 4194304"));
}

TEST_F(Limits, AChangeThatTravelsWithItsEntity) {
  const Ref<Hero> hero = server.spawn(Hero{});
  settle();
  // Its length takes two bytes.
  for (const std::size_t size : {398U, 399U}) {
    hero.edit()->name = std::string(size, static_cast<char>(size));
    settle();
    EXPECT_EQ(copy(ann, hero)->name, hero->name);
    EXPECT_EQ(ann.mail_down.bytes > 0, size == 399);
  }
}

TEST_F(Limits, TheValuesThatAnOwnerWrites) {
  const Ref<Hero> hero = server.spawn(Hero{}, {.owner = ann.peer});
  settle();
  copy(ann, hero).edit()->notes.resize((48 << 10) / 4);
  settle();
  copy(ann, hero).edit()->notes.push_back(1);
  settle();
  EXPECT_EQ(hero->notes.size(), (48U << 10) / 4);
  EXPECT_TRUE(reported("49156 bytes, and the limit is 49152"));
}

TEST_F(Limits, TheRateOfAnOwnersWrites) {
  server.check<Hero>([](Ref<Hero>, Peer, Hero&) { return true; });
  const std::array heroes = {server.spawn(Hero{}, {.owner = ann.peer}),
                             server.spawn(Hero{}, {.owner = ann.peer})};
  settle();
  const auto overruled_in = [&](int seconds, std::size_t bytes_each) {
    for (int tick = 0; tick < 60 * seconds; ++tick, rig.step()) {
      for (const Ref<Hero> hero : heroes) {
        copy(ann, hero).edit()->notes.resize(bytes_each / 4);
        copy(ann, hero).edit()->notes.back() = tick;
      }
    }
    return server.call_stats().writes_overruled;
  };
  // 3.9 MiB a second, and then 5.6, which uses up the burst of 16 MiB in ten seconds.
  EXPECT_EQ(overruled_in(3, 33 << 10), 0U);
  EXPECT_EQ(overruled_in(9, 48 << 10), 0U);
  EXPECT_GT(overruled_in(2, 48 << 10), 0U);
}

TEST_F(Limits, Ancestors) {
  Ref<Hero> last = server.spawn(Hero{});
  for (int i = 0; i < 32; ++i) last = server.spawn(Hero{}, {.parent = last});
  EXPECT_THROW(server.spawn(Hero{}, {.parent = last}), UsageError);
  settle();
  EXPECT_EQ(ann.world.count<Hero>(), 33U);
}

TEST_F(Limits, TheRateOfCalls) {
  server.handle<Ping>([](Peer, Ping) { return 0; });
  const auto handled_of = [&](int calls) {
    const std::uint64_t before = server.call_stats().handled;
    for (int i = 0; i < calls; ++i) ann.world.tell(Ping{}).IgnoreError();
    rig.step(60);
    return static_cast<double>(server.call_stats().handled - before);
  };
  settle();
  EXPECT_EQ(handled_of(2401), 2400);
  EXPECT_NEAR(handled_of(300), 240, 1);
  EXPECT_TRUE(reported("the limit is 240 calls a second"));
}

TEST_F(Limits, TheRateOfOneTypeOfCall) {
  int heard = 0;
  bob.world.handle<Chat>([&](Peer, const Chat&) { ++heard; });
  server.handle<Chat>([](Peer, const Chat&) {});
  // Five a second, in bursts of twice that.
  for (int i = 0; i < 11; ++i) ann.world.tell(Chat{}).IgnoreError();
  settle();
  EXPECT_EQ(heard, 10);
  EXPECT_TRUE(reported("the limit is 5 of these a second"));
}

TEST_F(Limits, TheWaitForAReply) {
  Signal never;
  server.handle<Ping>([&](Peer, Ping) -> Task<int> {
    const Signal::Wait wait = never.wait();
    co_await wait;
    co_return 0;
  });
  const auto reply = outcome_of(ann.world, ann.world.call(Ping{}));
  rig.step(598);
  EXPECT_FALSE(reply->has_value());
  rig.step(4);
  EXPECT_TRUE(absl::IsDeadlineExceeded(reply->value().status()));
}

TEST_F(Limits, CallsThatAreStillRunning) {
  Signal never;
  server.handle<Ping>([&](Peer, Ping) -> Task<int> {
    const Signal::Wait wait = never.wait();
    co_await wait;
    co_return 0;
  });
  // The call that passes the limit still runs.
  const std::size_t most = ((2U << 20U) / (1024 + sizeof(int))) + 1;
  for (std::size_t i = 0; i <= most; ++i) ann.world.tell(Ping{}).IgnoreError();
  settle();
  EXPECT_EQ(server.call_stats().handled, most);
  EXPECT_TRUE(reported("bytes of calls that are still running"));
}

TEST_F(Limits, PeersThatAClientChooses) {
  int heard = 0;
  bob.world.handle<Whisper>([&](Peer, const Whisper&) { return std::to_string(++heard); });
  for (const std::size_t count : {4096U, 4097U}) {
    const std::vector<PeerId> peers(count, bob.peer.id());
    ann.world.tell(Whisper{}, {.peers = peers}).IgnoreError();
    settle();
    EXPECT_EQ(heard, 1);
  }
}

TEST_F(Limits, TheWaitForAnotherClientsReply) {
  Signal never;
  bob.world.handle<Whisper>([&](Peer, Whisper) -> Task<std::string> {
    const Signal::Wait wait = never.wait();
    co_await wait;
    co_return std::string();
  });
  const Whisper whisper;
  const auto reply =
      outcome_of(ann.world, ann.world.call(whisper, {.peer = bob.peer.id(), .timeout = kForever}));
  rig.step(59 * 60);
  EXPECT_FALSE(reply->has_value());
  rig.step(2 * 60);
  EXPECT_TRUE(absl::IsDeadlineExceeded(reply->value().status()));
}

TEST_F(Limits, CallsInsideOneAnother) {
  int deepest = 0;
  absl::Status refusal;
  server.handle<Ping>([&](Peer, Ping ping) {
    deepest = ping.number;
    refusal.Update(server.tell(Ping{ping.number + 1}));
    return 0;
  });
  EXPECT_TRUE(server.tell(Ping{1}).ok());
  EXPECT_EQ(deepest, 64);
  EXPECT_TRUE(absl::IsResourceExhausted(refusal));
}

TEST_F(Limits, TheTextOfAHandlersError) {
  server.handle<Ping>([](Peer, Ping ping) -> absl::StatusOr<int> {
    return absl::AbortedError(std::string(static_cast<std::size_t>(ping.number), 'e'));
  });
  for (const int size : {400, 401}) {
    const auto reply = outcome_of(ann.world, ann.world.call(Ping{size}));
    settle();
    EXPECT_EQ(reply->value().status().message(), std::string(400, 'e'));
  }
}

}  // namespace
}  // namespace tickwire::testing
