#include "observe/grounds.h"

namespace tickwire::fair {
namespace {

using Inspector = Grounds;

TEST_F(Inspector, ListsRoomsWhateverTheirNamesAndWakesNone) {
  serve_in_virtual_time();
  server->rooms().create(kOddRoom, [](World& world) { world.spawn(Board{}); });
  run(100ms);
  const Json rooms = get_json("/api/overview?rooms=od")["rooms"];
  ASSERT_EQ(rooms.size(), 1U);
  EXPECT_EQ(rooms[0]["name"], "odd & +%41\n\ufffd" + kMarkup);
  const std::string path = "/api/room?room=" + rooms[0]["key"].get<std::string>();
  const Json room = get_json(path);
  EXPECT_EQ(room["entities"].size(), 1U);
  run(100ms);
  EXPECT_EQ(get_json(path)["tick"], room["tick"]);
  EXPECT_EQ(get("/api/room?room=none").status, 404);
  EXPECT_EQ(get("/api/room?room=main&client=x").status, 400);
}

TEST_F(Inspector, MapsWhatAClientHoldsEvenFromAnotherShard) {
  settings.shards = 3;
  settings.senders = 2;
  serve_on_threads();
  join();
  Client& client = join();
  for (int tries = 0; tries < 1000 && client.count<Stall>() < 21; ++tries) run(8ms);
  const auto id = std::to_string(static_cast<std::uint64_t>(client.peer_id()));
  const Json room = get_json("/api/room?room=main&client=" + id);
  EXPECT_EQ(room["clients"][1]["user"], kMarkup + "2");
  EXPECT_EQ(room["entities"].size(), 101U);
  EXPECT_EQ(room["interest"]["eye"], Json({0, 3, 0}));
  EXPECT_EQ(room["held"].size(), client.count<Stall>() + 1);
  for (const Json& mark : room["held"]) {
    if (mark.size() == 2) continue;
    const Ref<Stall> stall = client.find<Stall>(EntityId{std::stoull(mark[0].get<std::string>())});
    ASSERT_TRUE(stall) << mark;
    EXPECT_NEAR(stall->pose.position.x, mark[2].get<float>(), 0.01);
  }
}

TEST_F(Inspector, ShowsAnEntitysValues) {
  serve_in_virtual_time();
  stalls[4].edit()->noise = 4'000'000'000;
  const std::string path =
      "/api/entity?room=main&id=" + std::to_string(static_cast<std::uint64_t>(stalls[4].id()));
  const auto values = [&] {
    const Json entity = get_json(path);
    std::vector<std::string> all;
    for (const Json& field : entity["fields"]) all.push_back(field["value"]);
    return all;
  };
  EXPECT_EQ(values(), (std::vector<std::string>{"at (4, 3, 0), turned (x 0, y 0, z 0, w 1)", "-7",
                                                "4000000000", quote(stalls[4]->sign), "[1.5, 2.25]",
                                                R"(["figs": -3])", "41", "0", R"("")"}));
  stalls[4].edit()->licence.reset();
  stalls[4].edit()->prices.assign(1000, 1);
  stalls[4].edit()->motto.reset();
  EXPECT_EQ(values()[6], "none");
  EXPECT_EQ(values()[8], "none");
  EXPECT_TRUE(values()[4].ends_with("1, ... 1000 in all]"));

  // Large values are read from the last commit, which has them at their precision.
  stalls[4].edit()->prices.assign(10'000, 1.3F);
  stalls[4].edit()->sign.assign(10'000, 'x');
  run(50ms);
  EXPECT_TRUE(values()[4].ends_with("1.25, ... 10000 in all]"));
  EXPECT_EQ(values()[3], quote(stalls[4]->sign));
  polled->room()->despawn(stalls[4]);
  EXPECT_EQ(get(path).status, 404);
}

TEST_F(Inspector, SamplesALargeRoom) {
  serve_in_virtual_time();
  for (int i = 0; i < 25'000; ++i) polled->room()->spawn(Board{});
  const Json room = get_json("/api/room?room=main");
  EXPECT_EQ(room["types"][1]["count"], 25'001);
  EXPECT_NEAR(static_cast<double>(room["entities"].size()), 7500, 2500);
}

}  // namespace
}  // namespace tickwire::fair
