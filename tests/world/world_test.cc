#include "tickwire/world/world.h"

#include <gtest/gtest.h>

#include "replication/rig.h"

namespace tickwire::testing {
namespace {

bool mentions(const std::vector<std::string>& reports, const std::string& words) {
  return std::ranges::any_of(
      reports, [&](const std::string& line) { return line.find(words) != line.npos; });
}

TEST(World, AStaleHandleIsDetectedAndIsNeverTheNextEntity) {
  LocalWorld world(test_schema());
  const Ref<Mover> first = world.spawn(at(1));
  const Var<int> health = first.var(&Mover::health);
  world.despawn(first);
  ASSERT_TRUE(world.step().ok());
  const Ref<Mover> second = world.spawn(at(2));
  EXPECT_FALSE(first);
  EXPECT_NE(first.id(), second.id());
  EXPECT_THROW(first.edit()->health = 1, UsageError);
  EXPECT_THROW(health -= 1, UsageError);
  world.despawn(first);
  EXPECT_EQ(second->health, 100);
  EXPECT_FALSE(world.find<Mover>(first.id()));
  EXPECT_FALSE(world.find<Score>(second.id()));
  EXPECT_EQ(world.find<Mover>(second.id()), second);
}

TEST(World, FindAnyGivesALiveEntityOrNone) {
  LocalWorld world(test_schema());
  EXPECT_FALSE(world.find_any<Mover>());
  const Ref<Mover> first = world.spawn(at(1));
  const Ref<Mover> second = world.spawn(at(2));
  world.despawn(first);
  EXPECT_EQ(world.find_any<Mover>(), second);
  EXPECT_FALSE(world.find_any<Score>());
  world.despawn(second);
  EXPECT_FALSE(world.find_any<Mover>());
}

TEST(World, AnUndeclaredTypeIsNamedInTheError) {
  struct Stowaway {};
  std::vector<std::string> reports;
  LocalWorld world(test_schema(), 60,
                   [&](const absl::Status& fault) { reports.emplace_back(fault.message()); });
  world.on(Stage::update, [&] { world.spawn(Stowaway{}); });
  world.on(Stage::update, [&] { world.tell(Stowaway{}).IgnoreError(); });
  ASSERT_TRUE(world.step().ok());
  EXPECT_TRUE(mentions(reports, "Stowaway is not an entity type"));
  EXPECT_TRUE(mentions(reports, "Stowaway is not a call"));
}

TEST(World, EachSurvivesSpawnsAndDespawnsInside) {
  LocalWorld world(test_schema());
  for (int i = 0; i < 8; ++i) world.spawn(at(1));
  world.each<Mover>([&](Ref<Mover> mover) {
    world.spawn(at(2));
    world.despawn(mover);
  });
  EXPECT_EQ(world.count<Mover>(), 8U);
  world.each<Mover>([](Ref<Mover> mover) { EXPECT_EQ(mover->pose.position.x, 2); });
}

TEST(World, TheAuthorityStartsAnEntityAndCanReadItAsItLeaves) {
  LocalWorld world(test_schema());
  std::vector<std::string> calls;
  world.on_enter<Mover>([&](Ref<Mover>) { calls.emplace_back(name(*world.frames().stage())); });
  world.on_leave<Mover>([&](Ref<Mover> mover) {
    calls.push_back(std::to_string(mover->health));
    world.despawn(mover);
  });
  const Ref<Mover> mover = world.spawn(Mover{.health = 7});
  ASSERT_TRUE(world.step(2).ok());
  world.despawn(mover);
  EXPECT_EQ(calls, (std::vector<std::string>{"initialization", "7"}));
}

TEST(World, ASetUpMaySpawnBeforeItAddsItsEnterCallback) {
  LocalWorld world(test_schema());
  world.spawn(Mover{});
  int entered = 0;
  world.on_enter<Mover>([&](Ref<Mover>) { ++entered; });
  ASSERT_TRUE(world.step(2).ok());
  EXPECT_EQ(entered, 1);
}

TEST(World, MisuseIsRefusedWithItsCause) {
  struct Undeclared {};
  LocalWorld world(test_schema());
  LocalWorld other(test_schema());
  EXPECT_THROW(world.spawn(Undeclared{}), UsageError);
  EXPECT_THROW(world.spawn(Score{}, {.owner_only = true}), UsageError);
  EXPECT_THROW(world.spawn(Score{}).set_send_options({.importance = 0}), UsageError);
  EXPECT_THROW(world.despawn(other.spawn(Score{})), UsageError);
  EXPECT_THROW(LocalWorld(test_schema(), 0), UsageError);
}

TEST(World, AKeptGuardAndAVariableBothReachTheClient) {
  Rig rig;
  const World& copies = rig.join().world;
  const Ref<Mover> mover = rig.world.spawn(Mover{});
  const auto guard = mover.edit();
  rig.step(3);
  guard->health = 50;
  rig.step();
  EXPECT_EQ(copies.find<Mover>(mover.id())->health, 50);
  mover.var(&Mover::health) -= 8;
  rig.step();
  EXPECT_EQ(copies.find<Mover>(mover.id())->health, 42);
  EXPECT_EQ(copies.find<Mover>(mover.id()).tick(), rig.world.tick());
}

TEST(World, APassiveCopyRefusesWritesAndAThrowingCallbackFailsAlone) {
  Rig rig;
  World& copies = rig.join().world;
  int entered = 0;
  copies.on_enter<Mover>([](Ref<Mover> copy) { copy.edit()->health = 1; });
  copies.on_enter<Mover>([&](Ref<Mover> copy) { entered += copy.is_active() ? 0 : copy->health; });
  rig.world.spawn(Mover{});
  rig.step();
  EXPECT_EQ(entered, 100);
  EXPECT_TRUE(mentions(rig.reports, "is a passive copy"));
  EXPECT_THROW(copies.spawn(Score{}), UsageError);
}

TEST(World, ADatagramIsAppliedWholeBeforeAnyCallback) {
  Rig rig;
  World& copies = rig.join().world;
  std::size_t scores_seen = 0;
  copies.on_enter<Mover>([&](Ref<Mover>) { scores_seen = copies.count<Score>(); });
  rig.world.spawn(Mover{});
  rig.world.spawn(Score{});
  rig.step();
  EXPECT_EQ(scores_seen, 1U);
}

TEST(World, ABadValueIsReportedByEntityAndFieldOnceASecond) {
  Rig rig;
  const Ref<Mover> mover = rig.world.spawn(Mover{});
  rig.world.on(Stage::update, [&] { ++mover.edit()->health; });
  rig.step(90);
  ASSERT_EQ(rig.reports.size(), 2U);
  EXPECT_EQ(rig.reports[0],
            R"(field "health" of entity 1 of type "Mover" is outside its range of 0 to 100: )"
            "clients get the nearest value inside");
}

struct Branching {
  bool armed = false;
  int ammo = 0;

  void serialize(auto& ar) {
    ar(armed);
    if (armed) ar(ammo);
  }
};

TEST(World, ASerializeThatDependsOnItsValuesIsCaught) {
  Rig rig(Schema().entity<Branching>("Branching"));
  const Ref<Branching> entity = rig.world.spawn(Branching{});
  rig.step();
  EXPECT_TRUE(rig.reports.empty());
  entity.edit()->armed = true;
  rig.step();
  EXPECT_TRUE(mentions(rig.reports, "names other members"));
}

TEST(World, OrdersAboutAPeerThatLeftNeverReachItsSuccessor) {
  Rig rig;
  const Ref<Score> secret = rig.world.spawn(Score{}, {.group = GroupId{1}});
  RigClient& first = rig.join();
  rig.step();
  first.peer.show(secret);
  rig.leave(first);
  const RigClient& second = rig.join();
  rig.step();
  first.peer.join_group(GroupId{1});
  rig.step(3);
  EXPECT_EQ(second.viewer, first.viewer);
  EXPECT_FALSE(first.peer);
  EXPECT_EQ(rig.world.peers().size(), 1U);
  EXPECT_EQ(second.datagrams, 0U);
}

}  // namespace
}  // namespace tickwire::testing
