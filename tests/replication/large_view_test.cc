// Clients that hold so much that single changes are looked up, and not searched for.

#include <gtest/gtest.h>

#include <glm/geometric.hpp>

#include "replication/rig.h"

namespace tickwire::testing {
namespace {

struct Poke {
  using Target = Mover;
  int health = 0;

  void serialize(auto& ar) { ar(health); }
};

constexpr float kWideRadius = 900;

/// 2,000 movers and two clients, one with a viewpoint.
class LargeView : public ::testing::TestWithParam<std::uint64_t> {
 protected:
  LargeView() {
    for (Ref<Mover>& mover : movers) mover = rig.world.spawn(somewhere());
    for (RigClient* client : clients) {
      client->world.handle<Poke>([this](Ref<Mover> mover, Peer, Poke poke) {
        EXPECT_EQ(mover->health, poke.health);
        ++pokes_heard;
      });
    }
    rig.step(60);
  }
  void TearDown() override { EXPECT_EQ(rig.reports, std::vector<std::string>()); }

  Mover somewhere() {
    return at(static_cast<float>(random.uniform(-800, 800)),
              static_cast<float>(random.uniform(-800, 800)));
  }

  Ref<Mover> pick() {
    // A few are picked often, so that changes meet on one entity and families grow.
    Ref<Mover>& mover = movers[random.below(random.chance(0.5) ? 30 : 2000)];
    if (!mover) mover = rig.world.spawn(somewhere());
    return mover;
  }

  void change_one() {
    const Ref<Mover> mover = pick();
    const Peer peer = clients[random.below(2)]->peer;
    switch (random.below(9)) {
      case 0:
        return rig.world.despawn(mover);
      case 1:
        mover.edit()->pose = somewhere().pose;
        return;
      case 2:
        return peer.hide(mover);
      case 3:
        return random.chance(0.5) ? peer.show(mover) : peer.reset_visibility(mover);
      case 4:
        return random.chance(0.7) ? mover.set_owner(peer) : mover.revoke_owner();
      case 5:
        if (const Ref<Mover> parent = pick(); parent.id() < mover.id()) mover.set_parent(parent);
        return;
      case 6:
        return mover.set_parent({});
      default:
        mover.edit()->health = static_cast<int>(random.below(100));
    }
  }

  void expect_all_as_on_the_server() {
    for (RigClient* client : clients) {
      std::size_t held = 0;
      rig.world.each<Mover>([&](Ref<Mover> mover) {
        const Ref<Mover> copy = client->world.find<Mover>(mover.id());
        Ref<Mover> root = mover;
        while (root.parent()) root = rig.world.find<Mover>(root.parent().id());
        const bool near = client == clients[0] || glm::length(root->pose.position) < kWideRadius;
        const bool allowed = client->peer.may_see(mover);
        ASSERT_TRUE(copy ? allowed : !(allowed && near));
        if (!copy) return;
        ++held;
        ASSERT_EQ(std::tuple(copy->health, copy.owner(), copy.parent().id()),
                  std::tuple(mover->health, mover.owner(), mover.parent().id()));
      });
      EXPECT_EQ(client->world.count<Mover>(), held);
      EXPECT_GT(held, 1100U);
    }
  }

  static Schema schema() { return test_schema().call<Poke>("Poke", {.to = To::others}); }

  Random random{GetParam()};
  Rig rig{schema(), GetParam()};
  std::array<Ref<Mover>, 2000> movers;
  std::array<RigClient*, 2> clients = {
      &rig.join(), &rig.join({}, [](Peer peer) { peer.look_from(glm::vec3(0), kWideRadius); })};
  int pokes_heard = 0;
};

TEST_P(LargeView, FollowsRandomChangesUnderLoss) {
  for (int round = 0; round < 10 && !HasFailure(); ++round) {
    for (RigClient* client : clients) client->link = {.delay = 2, .jitter = 2, .loss = 0.1};
    for (int tick = 0; tick < 20; ++tick, rig.step()) {
      for (std::uint32_t left = random.below(8); left > 0; --left) change_one();
    }
    for (RigClient* client : clients) client->link = {};
    rig.step(30);
    expect_all_as_on_the_server();
  }
}

TEST_P(LargeView, IsNotReviewedForASingleChangeOrCall) {
  const std::uint64_t refreshes = rig.sender.stats().sight_refreshes;
  for (std::size_t i = 0; i < 40; i += 4) {
    const Ref<Mover> fresh = rig.world.spawn(at(1));
    fresh.edit()->health = 7;
    ASSERT_TRUE(fresh.tell(Poke{7}).ok());
    clients[0]->peer.hide(movers[i]);
    movers[i + 1].set_owner(clients[1]->peer);
    movers[i + 2].set_parent(movers[i + 1]);
    movers[i + 2].edit()->health = 3;
    rig.world.despawn(movers[i + 3]);
    rig.step();
    expect_all_as_on_the_server();
  }
  EXPECT_EQ(pokes_heard, 20);
  EXPECT_EQ(rig.sender.stats().sight_refreshes, refreshes);
}

TEST_P(LargeView, GivesAJoinerItsOwnFirstAndNothingThatWasHiddenWhileItWaited) {
  Ref<Mover> own;
  RigClient& late = rig.join({}, [&](Peer peer) {
    peer.set_budget(20'000);
    own = rig.world.spawn(at(5000), {.owner = peer});
  });
  late.world.on_enter<Mover>(
      [&](Ref<Mover> copy) { EXPECT_TRUE(late.peer.may_see(rig.world.find(copy.id()))); });
  rig.step(3);
  EXPECT_TRUE(late.world.find(own.id()));
  const std::uint64_t refreshes = rig.sender.stats().sight_refreshes;
  for (std::size_t i = 1900; i < 2000; i += 2) {
    late.peer.hide(movers[i]);
    rig.world.despawn(std::exchange(movers[i + 1], rig.world.spawn(at(1))));
    rig.step();
  }
  ASSERT_LT(late.world.count<Mover>(), 1900U);
  rig.step(200);
  EXPECT_EQ(late.world.count<Mover>(), 1951U);
  EXPECT_EQ(rig.sender.stats().sight_refreshes, refreshes);
}

INSTANTIATE_TEST_SUITE_P(Seeds, LargeView, ::testing::Values(1, 2, 3));

}  // namespace
}  // namespace tickwire::testing
