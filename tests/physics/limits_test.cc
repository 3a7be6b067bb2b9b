// Limits of docs/limits.md on physics, just under and just over.

#include "physics/yard.h"

namespace tickwire {
namespace {

TEST(PhysicsLimits, ChangesThatWaitKeepTheirOrder) {
  for (const int changes : {65'536, 65'537}) {
    Yard yard(kSpace);
    const Body body = yard.body({});
    yard.step();
    yard.world.on(Stage::early_update, [&] {
      for (int i = 1; i <= changes; ++i) body.set_velocity({i == changes ? 2 : 1, 0, 0});
    });
    yard.step();
    EXPECT_EQ(body.velocity().x, 2);
    EXPECT_EQ(yard.physics.stats().hurried, changes == 65'536 ? 0U : 65'536U);
  }
}

TEST(PhysicsLimits, AComponent) {
  Yard yard(kSpace);
  const Body body = yard.body({});
  for (const auto push : {&Body::add_force, &Body::set_velocity}) {
    (body.*push)({0, -1e15F, 0});
    expect_refusal("give components", [&] { (body.*push)({0, -1.01e15F, 0}); });
  }
  yard.step();
  EXPECT_NEAR(body.velocity().y, -500, 0.01);
}

TEST(PhysicsLimits, TheTimeBeforeSleep) {
  using std::chrono::seconds;
  EXPECT_NO_THROW(Yard({.sleep = {.after = seconds(3600)}}));
  expect_refusal("sleep.after", [] { const Yard over({.sleep = {.after = seconds(3601)}}); });
}

}  // namespace
}  // namespace tickwire
