// Limits of docs/limits.md on the admin port, just under and just over.

#include "observe/grounds.h"
#include "observe/meter.h"

namespace tickwire::fair {
namespace {

using AdminLimits = Grounds;

TEST_F(AdminLimits, ReadersAtOnce) {
  serve_in_virtual_time();
  const std::string request = request_for("/");
  std::vector<Descriptor> readers(64);
  for (Descriptor& reader : readers) reader = begin_request(admin->address().port, "");
  EXPECT_EQ(get("/").status, 200);
  for (const std::size_t index : {0U, 1U}) {
    ::send(readers[index].get(), request.data(), request.size(), MSG_NOSIGNAL);
    EXPECT_EQ(read_response(readers[index]).status, index == 0 ? 0 : 200);
  }
}

TEST_F(AdminLimits, ARequestsHead) {
  serve_in_virtual_time();
  const std::string cookie = "Cookie: c";
  const std::size_t room = 8192 - request_for("/", cookie).size();
  EXPECT_EQ(get("/", cookie + std::string(room, 'c')).status, 200);
  // The four bytes of the blank line are let through if they come by themselves.
  EXPECT_EQ(get("/", cookie + std::string(room + 4, 'c')).status, 431);
}

TEST_F(AdminLimits, AToken) {
  serve_in_virtual_time();
  for (const std::size_t size : {15U, 16U, 512U, 513U}) {
    admin.reset();
    admin_settings.token.assign(size, 't');
    auto started = Admin::start(*server, admin_settings);
    ASSERT_EQ(started.ok(), size == 16 || size == 512);
    if (!started.ok()) continue;
    admin = *std::move(started);
    EXPECT_EQ(get("/metrics", "Authorization: Bearer " + admin_settings.token).status, 200);
  }
}

TEST(ZoneLimits, DepthAndName) {
  observe::Meter meter(schema(), 0, nullptr);
  const std::string name(65, 'z');
  const detail::ZoneSerial outermost = meter.begin({detail::ZoneKind::game, name});
  for (int depth = 2; depth <= 65; ++depth) meter.begin({detail::ZoneKind::game, name});
  meter.end(outermost);
  EXPECT_EQ(meter.ring.end(), 64U);
  EXPECT_EQ(meter.ring.at(0).value().name(), name.substr(1));
}

TEST_F(AdminLimits, RoomsAndEntitiesThatTheInspectorShows) {
  serve_in_virtual_time();
  const auto boards = [](int count) {
    return [count](World& world) {
      for (int i = 0; i < count; ++i) world.spawn(Board{});
    };
  };
  for (int i = 0; i < 200; ++i) server->rooms().create("r" + std::to_string(i), boards(0));
  EXPECT_EQ(get_json("/api/overview?rooms=r")["rooms"].size(), 200U);
  server->rooms().create("rw", boards(10'000));
  server->rooms().create("rx", boards(10'001));
  run(20ms);
  EXPECT_EQ(get_json("/api/overview?rooms=r")["rooms"].size(), 200U);
  EXPECT_EQ(get_json("/api/room?room=rw")["entities"].size(), 10'000U);
  EXPECT_EQ(get_json("/api/room?room=rx")["entities"].size(), 5001U);
}

TEST_F(AdminLimits, ARoomThatWasOnceLargeIsShownWhole) {
  serve_in_virtual_time();
  std::vector<Ref<Board>> boards(30'000);
  for (Ref<Board>& board : boards) board = polled->room()->spawn(Board{});
  for (const Ref<Board> board : boards) polled->room()->despawn(board);
  EXPECT_EQ(get_json("/api/room?room=main")["entities"].size(), 101U);
}

TEST_F(AdminLimits, ItemsThatTheInspectorShows) {
  serve_in_virtual_time();
  const auto id = std::to_string(static_cast<std::uint64_t>(stalls[0].id()));
  for (const std::size_t count : {32U, 33U}) {
    stalls[0].edit()->prices.assign(count, 7);
    const std::string shown = get_json("/api/entity?room=main&id=" + id)["fields"][4]["value"];
    EXPECT_EQ(std::ranges::count(shown, '7'), 32);
    EXPECT_EQ(shown.ends_with("33 in all]"), count == 33);
  }
}

}  // namespace
}  // namespace tickwire::fair
