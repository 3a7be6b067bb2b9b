// The limits of the admin port that take too long, or too much memory, for every run.

#include <poll.h>

#include "c_api/untyped.h"
#include "observe/grounds.h"

namespace tickwire::fair {
namespace {

using HeavyAdminLimits = Grounds;

/// Whether bytes or a close come in that time.
bool stirs_within(const Descriptor& reader, std::chrono::milliseconds span) {
  pollfd watched{.fd = reader.get(), .events = POLLIN};
  return ::poll(&watched, 1, static_cast<int>(span.count())) == 1;
}

TEST_F(HeavyAdminLimits, AReaderThatSendsOrTakesNothing) {
  serve_in_virtual_time();
  constexpr std::size_t kBytes = 32 << 20;
  admin->route("/large", [](const AdminRequest&) { return AdminReply{std::string(kBytes, 'x')}; });
  const Descriptor mute = begin_request(admin->address().port, "");
  const Descriptor slow = begin_request(admin->address().port, request_for("/large"));
  const Descriptor deaf = begin_request(admin->address().port, request_for("/large"));
  EXPECT_FALSE(stirs_within(mute, 9s));
  EXPECT_EQ(read_response(slow).body.size(), kBytes);
  EXPECT_TRUE(stirs_within(mute, 2s));
  std::this_thread::sleep_for(2s);
  EXPECT_LT(read_response(deaf).body.size(), kBytes);
}

TEST_F(HeavyAdminLimits, RepliesThatReadersHaveNotTaken) {
  serve_in_virtual_time();
  std::atomic<std::size_t> bytes = 0;
  admin->route("/large", [&](const AdminRequest&) { return AdminReply{std::string(bytes, 'x')}; });
  // The oldest reader goes when the newer ones hold more than the limit.
  for (const std::size_t each : {(32U << 20U) - 1024, 32U << 20U}) {
    bytes = each;
    std::vector<Descriptor> readers(5);
    for (Descriptor& reader : readers) {
      reader = begin_request(admin->address().port, request_for("/large"));
      ASSERT_TRUE(stirs_within(reader, 5s));
    }
    EXPECT_EQ(read_response(readers[0]).body.size() == each, each < 32U << 20U);
    EXPECT_EQ(read_response(readers[1]).body.size(), each);
  }
}

TEST_F(HeavyAdminLimits, SlicesInATrace) {
  serve_on_threads();
  in_room([](Room& room) {
    room.on(Stage::update, [] {
      for (int i = 0; i < 3000; ++i) const Zone zone("z");
    });
  });
  EXPECT_TRUE(has(get("/trace?seconds=2").body, R"("truncated":false)"));
  const std::string trace = get("/trace?seconds=60").body;
  EXPECT_TRUE(has(trace, R"("truncated":true)"));
  // Four lines hold no slice.
  EXPECT_EQ(std::ranges::count(trace, '\n'), 400'000 + 4);
}

TEST_F(HeavyAdminLimits, ClientsThatTheInspectorShows) {
  serve_in_virtual_time();
  for (int i = 0; i < 200; ++i) join();
  EXPECT_EQ(get_json("/api/room?room=main")["clients"].size(), 200U);
  join();
  EXPECT_EQ(get_json("/api/room?room=main")["clients"].size(), 200U);
}

struct Lone {
  int only = 0;

  void serialize(auto& ar) { ar(CEREAL_NVP(only)); }
};
/// With the type's own metric it has four.
struct Triple {
  int first = 0;
  int second = 0;
  int third = 0;

  void serialize(auto& ar) { ar(CEREAL_NVP(first), CEREAL_NVP(second), CEREAL_NVP(third)); }
};

TEST_F(HeavyAdminLimits, FieldsWithAMetricOfTheirOwn) {
  EntityType type = Schema().entity<Triple>("Triple").entity_types()[0];
  static const std::vector<detail::ValueType> structs(1024, *type.value);
  Schema types;
  for (const detail::ValueType& each : structs) {
    type.name = std::to_string(types.entity_types().size());
    type.value = &each;
    (types.*detail::Untyped::kAddEntity)(type);
  }
  for (const bool over : {false, true}) {
    if (over) types.entity<Lone>("Lone");
    server = Server::start(types, settings, [](World&) {}).value();
    admin = Admin::start(*server, admin_settings).value();
    const std::string metrics = get("/metrics").body;
    EXPECT_TRUE(has(metrics, R"x(field="(entity)",type="1023")x"));
    EXPECT_EQ(has(metrics, R"x(field="(other)",type="Lone")x"), over);
    EXPECT_FALSE(has(metrics, R"(field="only")"));
  }
}

}  // namespace
}  // namespace tickwire::fair
