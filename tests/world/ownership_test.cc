#include <cereal/types/unordered_map.hpp>

#include "world/game.h"

namespace tickwire::testing {
namespace {

using Ownership = Game;

TEST_F(Ownership, FieldsForTheOwnerFollowOwnershipAndReachNobodyElse) {
  const Ref<Hero> hero = server.spawn(Hero{.gold = 7, .bag = {"key"}}, {.owner = ann.peer});
  settle();
  EXPECT_EQ(copy(ann, hero)->bag, hero->bag);
  const std::uint64_t datagrams = bob.datagrams;
  hero.edit()->gold = 8;
  settle();
  EXPECT_EQ(bob.datagrams, datagrams);
  EXPECT_EQ(copy(ann, hero)->gold, 8);
  EXPECT_EQ(copy(bob, hero)->gold, 0);
  hero.set_owner(bob.peer);
  settle();
  EXPECT_EQ(copy(ann, hero)->gold, 0);
  EXPECT_TRUE(copy(ann, hero)->bag.empty());
  EXPECT_EQ(copy(bob, hero)->gold, 8);
  EXPECT_EQ(copy(bob, hero)->bag, hero->bag);
  EXPECT_TRUE(copy(bob, hero).is_owner());
}

struct Dossier {
  std::array<std::string, 3> pages;
  std::string secret;

  void serialize(auto& ar) {
    ar(CEREAL_NVP(pages));
    field(ar, "secret", secret, owner_reads);
  }
};

TEST(Secrets, AreForgottenWithTheOwnershipHoweverFullItsDatagramIs) {
  for (std::size_t last_page = 100; last_page < 300; last_page += 2) {
    Rig rig(Schema().entity<Dossier>("Dossier"), last_page);
    RigClient& ann = rig.join({.delay = 1, .jitter = 5});
    rig.step();
    const Ref<Dossier> dossier = rig.world.spawn(Dossier{.secret = "key"}, {.owner = ann.peer});
    rig.step(40);
    const Ref<Dossier> copy = ann.world.find<Dossier>(dossier.id());
    dossier.edit()->pages = {std::string(390, 'a'), std::string(390, 'b'),
                             std::string(last_page, 'c')};
    dossier.revoke_owner();
    for (int tick = 0; tick < 40; ++tick, rig.step()) {
      ASSERT_EQ(copy.is_owner(), copy->secret == "key") << last_page;
    }
    EXPECT_EQ(copy->pages, dossier->pages);
  }
}

TEST_F(Ownership, AnOwnersWritesReachEveryoneAndAreNotEchoed) {
  const Ref<Hero> hero =
      server.spawn(Hero{}, {.owner = ann.peer, .active_side = ActiveSide::owner});
  settle();
  ann.link = {.delay = 3, .jitter = 3, .loss = 0.3, .ack_loss = 0.3};
  int server_heard = 0;
  server.on_change(&Hero::aim, [&](Ref<Hero>, float was, float now) {
    EXPECT_GT(now, was);
    ++server_heard;
  });
  ann.world.on_change(&Hero::aim, [](Ref<Hero>, float, float) { ADD_FAILURE(); });
  const Ref<Hero> own = copy(ann, hero);
  for (int i = 1; i <= 100; ++i, rig.step()) {
    EXPECT_EQ(own->aim, static_cast<float>(i - 1));
    own.var(&Hero::aim) += 1;
    if (i % 30 == 0) own.edit()->list.push_back(i);
    hero.var(&Hero::health) = i;
  }
  rig.step(120);
  EXPECT_EQ(copy(bob, hero)->aim, 100);
  EXPECT_EQ(copy(bob, hero)->list, (std::vector{30, 60, 90}));
  EXPECT_GT(server_heard, 10);
  EXPECT_EQ(server.call_stats().writes_overruled, 0U);
}

TEST_F(Ownership, TheOwnerTakesTheServersValueAfterARefusalACorrectionOrAServerWrite) {
  server.check<Hero>([](Ref<Hero>, Peer, Hero& proposed) {
    proposed.aim = std::min(proposed.aim, 10.0F);
    return proposed.notes.size() < 2;
  });
  const Ref<Hero> hero = server.spawn(Hero{}, {.owner = ann.peer});
  settle();
  int overruled = 0;
  ann.world.on_any_overrule([&](EntityRef) { ++overruled; });
  const Ref<Hero> own = copy(ann, hero);
  own.edit()->aim = 50;
  own.edit()->notes = {1};
  settle();
  EXPECT_EQ(std::pair(hero->aim, own->aim), std::pair(10.0F, 10.0F));
  own.edit()->notes.push_back(2);
  settle();
  EXPECT_EQ(own->notes, std::vector{1});
  own.edit()->aim = 5;
  rig.step();
  hero.edit()->aim = 3;
  settle();
  EXPECT_EQ(std::pair(hero->aim, own->aim), std::pair(3.0F, 3.0F));
  EXPECT_EQ(overruled, 3);
}

TEST_F(Ownership, AWriteInFlightWhenOwnershipMovesIsDroppedAndTheRestApplies) {
  const Ref<Hero> moved = server.spawn(Hero{}, {.owner = ann.peer});
  const Ref<Hero> kept = server.spawn(Hero{}, {.owner = ann.peer});
  settle();
  copy(ann, moved).edit()->notes = copy(ann, kept).edit()->notes = {1};
  rig.step();
  moved.set_owner(bob.peer);
  settle();
  EXPECT_TRUE(moved->notes.empty());
  EXPECT_TRUE(copy(ann, moved)->notes.empty());
  EXPECT_EQ(kept->notes, std::vector{1});
  EXPECT_EQ(server.call_stats().writes_stale, 1U);
}

TEST_F(Ownership, ANewOwnerWritesOnlyOnceItHasTheLargeValues) {
  const Ref<Hero> hero = server.spawn(Hero{.notes = std::vector<int>(3000)}, {.owner = ann.peer});
  ann.world.on(Stage::update, [&] {
    const Ref<Hero> own = copy(ann, hero);
    if (own && own.var(&Hero::notes).is_active() && own->notes.size() <= 3000)
      own.edit()->notes.push_back(1);
  });
  settle();
  EXPECT_EQ(hero->notes.size(), 3001U);
  EXPECT_EQ(copy(bob, hero)->notes, hero->notes);
}

TEST_F(Ownership, ARequestIsDeniedUnlessAHookGrantsIt) {
  const Ref<Hero> hero = server.spawn(Hero{});
  settle();
  const auto denied = outcome_of(ann.world, copy(ann, hero).request_ownership());
  settle();
  EXPECT_TRUE(absl::IsPermissionDenied(denied->value()));
  server.on_ownership_request<Hero>(
      [](Ref<Hero> wanted, Peer peer) { wanted.set_owner(peer, ActiveSide::owner); });
  std::vector<PeerId> earlier_owners;
  bob.world.on_transfer<Hero>([&](Ref<Hero>, PeerId was) { earlier_owners.push_back(was); });
  bool active_at_reply = false;
  ann.world.start([&]() -> Task<> {
    const absl::Status granted = co_await copy(ann, hero).request_ownership();
    active_at_reply = granted.ok() && copy(ann, hero).is_active();
  });
  settle();
  EXPECT_TRUE(active_at_reply);
  hero.revoke_owner();
  settle();
  EXPECT_FALSE(copy(ann, hero).is_active());
  EXPECT_EQ(earlier_owners, (std::vector{PeerId{}, ann.peer.id()}));
}

TEST_F(Ownership, APeersEntitiesLastThroughItsLeaveHookAndThenFollowTheirRule) {
  const Ref<Hero> player = server.spawn(Hero{.gold = 5}, {.owner = ann.peer, .player = true});
  const Ref<Hero> built =
      server.spawn(Hero{}, {.owner = ann.peer, .owner_leaves = OwnerLeaves::keep});
  const Ref<Hero> borrowed = server.spawn(Hero{});
  borrowed.set_owner(ann.peer);
  std::vector<int> saved;
  server.on_peer_leave([&](Peer peer) -> Task<> {
    co_await server.sleep_for(std::chrono::milliseconds(200));
    saved.push_back(peer.player<Hero>()->gold);
  });
  settle();
  EXPECT_EQ(bob.world.find_player<Hero>(ann.peer.id()), player);
  rig.leave(ann);
  rig.join();
  settle();
  EXPECT_EQ(saved, std::vector{5});
  EXPECT_FALSE(player);
  EXPECT_FALSE(ann.peer);
  EXPECT_EQ(built.owner(), PeerId{});
  EXPECT_EQ(copy(bob, borrowed).owner(), PeerId{});
  EXPECT_THROW(built.set_owner(ann.peer), UsageError);
}

TEST_F(Ownership, APeerTakesOverAnyEntityAsItsPlayerHoweverOftenItSwitches) {
  // Busy entities between the two put them in different datagrams.
  const Ref<Hero> first = server.spawn(Hero{});
  std::vector<Ref<Hero>> others;
  while (others.size() < 200) others.push_back(server.spawn(Hero{}));
  const Ref<Hero> second = server.spawn(Hero{});
  EXPECT_THROW(first.set_player({}), UsageError);
  int transfers = 0;
  server.on_transfer<Hero>([&](Ref<Hero>, PeerId) { ++transfers; });
  for (int round = 0; round < 20; ++round) {
    ann.link = {.delay = 1, .loss = 0.4};
    for (const Ref<Hero> hero : {second, first}) {
      for (const Ref<Hero> other : others) other.edit()->aim = 1 / (other->aim + 0.37F);
      hero.set_player(ann.peer);
      EXPECT_EQ(ann.peer.player<Hero>(), hero);
      rig.step();
    }
    ann.link = {};
    settle();
    ASSERT_EQ(ann.world.own_player<Hero>(), first) << round;
  }
  EXPECT_EQ(second.owner(), ann.peer.id());
  EXPECT_EQ(transfers, 2);
  first.set_player(bob.peer);
  settle();
  EXPECT_FALSE(ann.world.own_player<Hero>());
  EXPECT_EQ(bob.world.own_player<Hero>(), first);
}

TEST_F(Ownership, StateAndCallsWaitForAJoinHookThatIsACoroutine) {
  server.spawn(Hero{});
  Signal loaded;
  server.on_peer_join([&](Peer) -> Task<> { co_await loaded.wait(); });
  server.handle<Ping>([](Peer, Ping ping) { return ping.number; });
  RigClient& late = rig.join();
  const auto pong = outcome_of(late.world, late.world.call(Ping{3}));
  settle();
  EXPECT_EQ(late.world.count<Hero>(), 0U);
  EXPECT_FALSE(*pong);
  loaded.notify_all();
  settle();
  EXPECT_EQ(late.world.count<Hero>(), 1U);
  EXPECT_EQ(pong->value().value(), 3);
}

TEST_F(Ownership, AChildIsSeenOnlyWithItsParentWhereverItIsAndWhateverIsLost) {
  ann.link = {.delay = 3, .jitter = 3, .loss = 0.4, .ack_loss = 0.4};
  ann.peer.look_from(glm::vec3(0), 10);
  ann.peer.set_budget(4000);
  const Ref<Hero> far = server.spawn(Hero{.pose = {.position = {99, 0, 0}}});
  const Ref<Hero> near = server.spawn(Hero{.name = std::string(380, 'n')});
  const Ref<Hero> child = server.spawn(Hero{.pose = far->pose, .name = "child"}, {.parent = near});
  ann.world.on(Stage::update, [&] { EXPECT_TRUE(!copy(ann, child) || copy(ann, child).parent()); });
  for (int round = 0; round < 30; ++round, rig.step(round % 7 * 4)) {
    near.edit()->pose.position.x = round % 2 == 0 ? 50 : 0;
  }
  rig.step(200);
  EXPECT_EQ(copy(ann, near).children(), std::vector<EntityRef>{child});
  child.set_parent(far);
  rig.step(200);
  EXPECT_FALSE(copy(ann, child));
  EXPECT_THROW(far.set_parent(child), UsageError);
  server.despawn(far);
  EXPECT_FALSE(child);
  settle();
  EXPECT_EQ(bob.world.count<Hero>(), 1U);
}

TEST_F(Ownership, AnOwnerBeginsToWriteThoughItsLeaseCameWhileALargeValueWasOnItsWay) {
  const Ref<Hero> hero = server.spawn(Hero{});
  settle();
  ann.link.delay = 30;
  hero.edit()->name = std::string(1000, 'n');
  rig.step();
  ann.link.delay = 3;
  hero.set_owner(ann.peer, ActiveSide::owner);
  settle();
  EXPECT_TRUE(copy(ann, hero).is_active());
}

TEST_F(Ownership, AChildStaysWhenItsNewParentComesBackInTheSamePacket) {
  const Ref<Hero> cart = server.spawn(Hero{});
  const Ref<Hero> box = server.spawn(Hero{});
  const Ref<Hero> apple = server.spawn(Hero{});
  settle();
  // A slow call keeps the box on the client while the cart, its new parent, leaves.
  ann.link.delay = 50;
  EXPECT_EQ(box.tell(Wave{}), absl::OkStatus());
  rig.step();
  ann.link.delay = 3;
  box.set_parent(cart);
  rig.step(10);
  ann.peer.hide(cart);
  rig.step(10);
  ASSERT_FALSE(copy(ann, box));
  ann.world.on_leave<Hero>([](Ref<Hero>) { ADD_FAILURE(); });
  box.set_parent({});
  apple.set_parent(box);
  EXPECT_EQ(box.tell(Wave{}), absl::OkStatus());
  settle();
  EXPECT_EQ(copy(ann, apple).parent(), box);
}

TEST_F(Ownership, AParentAndAChildThatSwapAreNeverSeenAsEachOthersParent) {
  const Ref<Hero> first = server.spawn(Hero{});
  const Ref<Hero> second = server.spawn(Hero{}, {.parent = first});
  settle();
  // They are too long to be sent together.
  ann.peer.set_budget(3000);
  first.edit()->name = second.edit()->name = std::string(390, 'n');
  second.set_parent({});
  first.set_parent(second);
  ann.world.on(Stage::update, [&] {
    ann.world.each<Hero>(
        [](Ref<Hero> hero) { EXPECT_FALSE(hero.parent() && hero.parent().parent()); });
  });
  rig.step(200);
  EXPECT_EQ(copy(ann, first).parent(), second);
}

/// Each copy that is made by saving and loading has its entries in another order.
struct Ranger {
  using Table = std::optional<std::unordered_map<int, int>>;

  Table skills;
  Table titles;
  int age = 0;

  void serialize(auto& ar) {
    field(ar, "skills", skills, owner_writes);
    ar(CEREAL_NVP(titles), CEREAL_NVP(age));
  }
};

TEST(OwnersValues, OneThatHoldsAHashTableIsNotTakenForWrittenByTheOtherSide) {
  Rig rig(Schema().entity<Ranger>("Ranger"));
  RigClient& ann = rig.join({.delay = 3});
  rig.step();
  rig.world.check<Ranger>([](Ref<Ranger>, Peer, Ranger&) { return true; });
  const Ranger::Table table = {{{1, 1}, {2, 2}, {3, 3}}};
  const Ref<Ranger> ranger = rig.world.spawn(Ranger{table, table}, {.owner = ann.peer});
  rig.step(20);
  for (int i = 0; i < 20; ++i, rig.step()) {
    ++ranger.edit()->age;
    ++ann.world.find<Ranger>(ranger.id()).edit()->skills.value()[1];
  }
  rig.step(20);
  EXPECT_EQ(ranger->skills.value().at(1), 21);
  EXPECT_EQ(rig.world.call_stats().writes_overruled, 0U);
  EXPECT_EQ(rig.reports, std::vector<std::string>());
}

}  // namespace
}  // namespace tickwire::testing
