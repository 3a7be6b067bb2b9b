// What a caller's mistakes come to, and how things end.

#include "c_api/rig.h"

namespace tickwire::twins {
namespace {

/// The error from declaring an entity type of 64 bytes with these fields.
std::string complaint_about(std::vector<tw_field> fields) {
  for (tw_field& each : fields) each.size = sizeof each;
  const tw_struct described{sizeof described, 64, fields.data(), fields.size()};
  tw_schema* schema = tw_schema_create();
  const bool declared = tw_schema_entity(schema, "T", &described, nullptr) != nullptr;
  tw_client* client = nullptr;
  if (!declared) {
    EXPECT_EQ(tw_client_connect(schema, nullptr, &client), TW_INVALID_ARGUMENT);
  }
  tw_schema_destroy(schema);
  return declared ? "" : tw_error_message();
}

TEST(CSchema, NamesTheFieldAtFaultAndKeepsTheMistake) {
  tw_struct endless{sizeof endless, 16, nullptr, 1};
  const tw_field itself{
      .size = sizeof itself, .kind = TW_STRUCT, .container = TW_LIST, .members = &endless};
  endless.fields = &itself;
  const std::vector<std::pair<std::vector<tw_field>, const char*>> cases = {
      {{{.name = "a"}}, R"(type "T": field "a" has kind 0)"},
      {{{.bytes = 8, .kind = TW_FLOAT}}, "has 8 bytes, but is described as having 4"},
      {{{.offset = 64, .kind = TW_BOOL}}, "outside its struct"},
      {{{.offset = SIZE_MAX - 3, .kind = TW_INT32}}, "outside its struct"},
      {{{.offset = 2, .kind = TW_INT32}}, "not aligned"},
      {{{.kind = TW_INT64}, {.offset = 4, .kind = TW_BOOL}}, "overlap"},
      {{{.name = "a", .kind = TW_BOOL}, {.name = "a", .offset = 1, .kind = TW_BOOL}}, "two fields"},
      {{{.kind = TW_STRUCT}}, "needs members"},
      {{{.kind = TW_BOOL, .container = TW_ARRAY}}, "needs a length"},
      {{{.kind = TW_POSE, .container = TW_ARRAY, .length = SIZE_MAX / 8}}, "is over"},
      {{{.kind = TW_FLOAT, .container = TW_SET}}, "needs keys"},
      {{{.kind = TW_INT32, .container = TW_MAP}}, "two fields"},
      {{{.kind = TW_INT32, .flags = 1 << 20}}, "unknown flags"},
      {{{.kind = TW_INT32, .low = 5}}, "from low to high"},
      {{{.kind = TW_FLOAT, .precision = -1}}, "needs a precision"},
      {{itself}, "nested more than 16"}};
  for (const auto& [fields, words] : cases) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, complaint_about(fields));
  }
  EXPECT_EQ(complaint_about({{.kind = TW_INT32}}), "");
}

TEST_F(CInterface, ReadsAndWritesStructsOfOtherVersions) {
  tw_world* room = serve_in_c();
  struct Later {
    tw_spawn_options known;
    std::uint64_t added;
  } later{.known = {.size = sizeof later}};
  EXPECT_TW(tw_world_spawn(room, hero, nullptr, &later.known, nullptr));
  later.added = 1;
  EXPECT_REFUSED(tw_world_spawn(room, hero, nullptr, &later.known, nullptr), TW_INVALID_ARGUMENT,
                 "does not know");
  const tw_spawn_options earlier{.size = offsetof(tw_spawn_options, parent), .parent = 999};
  EXPECT_TW(tw_world_spawn(room, hero, nullptr, &earlier, nullptr));
  const tw_spawn_options untagged{};
  EXPECT_REFUSED(tw_world_spawn(room, hero, nullptr, &untagged, nullptr), TW_INVALID_ARGUMENT,
                 "set it to sizeof(tw_spawn_options)");

  const tw_spawn_options askew{.size = offsetof(tw_spawn_options, parent) + 1};
  EXPECT_REFUSED(tw_world_spawn(room, hero, nullptr, &askew, nullptr), TW_INVALID_ARGUMENT,
                 "is 17: set it to sizeof(tw_spawn_options)");

  tw_time time{.size = offsetof(tw_time, server_time), .server_time = 42};
  EXPECT_TW(tw_world_time(room, &time));
  EXPECT_EQ(time.tick_seconds, 1.0 / kTickRate);
  EXPECT_EQ(time.server_time, 42);
}

TEST_F(CInterface, AMistakeIsACodeAndAMessage) {
  tw_world* room = serve_in_c();
  tw_world* copies = join_in_c();
  const tw_entity id = spawn(room);
  const CSchema other;
  EXPECT_REFUSED(tw_world_despawn(nullptr, id), TW_INVALID_ARGUMENT,
                 "tw_world_despawn: the world is null");
  EXPECT_REFUSED(tw_world_spawn(copies, hero, nullptr, nullptr, nullptr), TW_FAILED_PRECONDITION,
                 "is for the server's world");
  EXPECT_REFUSED(tw_world_spawn(room, trade, nullptr, nullptr, nullptr), TW_INVALID_ARGUMENT,
                 "is a call, and not an entity type");
  EXPECT_REFUSED(tw_entity_invalidate(room, id, other.var("held")), TW_INVALID_ARGUMENT,
                 "another schema");
  EXPECT_REFUSED(with([](tw_world*) {}, tw_world_on_stage, room, 8), TW_INVALID_ARGUMENT,
                 "8 is no tw_stage");
  EXPECT_EQ(var("helth"), nullptr);
  EXPECT_REFUSED(tw_error_code(), TW_NOT_FOUND, "no variable \"helth\"");
  EXPECT_REFUSED(tw_client_poll(c_client, std::nan("")), TW_INVALID_ARGUMENT, "wait_seconds");

  const CHero broken{.motto = {nullptr, 3}};
  EXPECT_REFUSED(tw_world_spawn(room, hero, &broken, nullptr, nullptr), TW_INVALID_ARGUMENT,
                 "points to null");
  const CParcel far{.aim = {500, 0, 0}};
  EXPECT_REFUSED(tw_world_broadcast(room, 0, parcel, &far, sizeof far), TW_INVALID_ARGUMENT,
                 "(field \"aim\")");
  std::size_t count = 0;
  EXPECT_TW(tw_world_entities(room, hero, nullptr, 0, &count));
  EXPECT_EQ(count, 1);

  // The next entity takes the same memory.
  EXPECT_TW(tw_world_despawn(room, id));
  for (int i = 0; i < 3; ++i) EXPECT_TW(tw_server_tick(c_server));
  spawn(room);
  EXPECT_EQ(tw_entity_edit(room, id, hero), nullptr);
  EXPECT_EQ(tw_entity_read(room, 0, hero), nullptr);
  EXPECT_REFUSED(tw_error_code(), TW_NOT_FOUND, "entity 0 is not here");
}

TEST_F(CInterface, AMessageOfAnotherTypeClosesItsConnection) {
  tw_world* room = serve_in_c();
  const auto never = [](tw_world*, tw_peer, const void*, std::size_t) { ADD_FAILURE(); };
  EXPECT_TW(with(never, tw_world_on_message, room, tw_lane{0}, parcel));
  tw_world* copies = join_in_c();
  ASSERT_TRUE(until([&] { return tw_world_send(copies, 0, 0, nullptr, "?", 1) == TW_OK; }));
  ASSERT_TRUE(until([&] { return polled != TW_OK; }));
  EXPECT_REFUSED(polled, TW_FAILED_PRECONDITION, "not of the type");
}

TEST_F(CInterface, ACallbackCannotEndOrPollWhatRunsIt) {
  tw_world* room = serve_in_c();
  tw_world* copies = join_in_c();
  int tries = 0;
  const auto on_server = [&](tw_world* world) {
    EXPECT_REFUSED(tw_server_destroy(tw_world_server(world)), TW_FAILED_PRECONDITION, "callbacks");
    EXPECT_REFUSED(tw_server_poll(c_server), TW_FAILED_PRECONDITION, "callbacks");
    tries |= 1;
  };
  const auto on_client = [&](tw_world*) {
    EXPECT_REFUSED(tw_client_destroy(c_client), TW_FAILED_PRECONDITION, "callbacks");
    EXPECT_REFUSED(tw_client_poll(c_client, 0), TW_FAILED_PRECONDITION, "callbacks");
    tries |= 2;
  };
  EXPECT_TW(with(on_server, tw_world_on_stage, room, TW_UPDATE));
  EXPECT_TW(with(on_client, tw_world_on_stage, copies, TW_UPDATE));
  EXPECT_TRUE(until([&] { return tries == 3; }));
}

TEST_F(CInterface, AWorldThatEndsCancelsItsCallsAndThenSaysSo) {
  tw_world* room = serve_in_c();
  const tw_entity id = spawn(room);
  bool pending = false;
  const auto hold = [&](tw_world*, const tw_request*) -> tw_status {
    pending = true;
    return TW_PENDING;
  };
  EXPECT_TW(with(hold, tw_world_handle, room, trade));
  tw_world* copies = join_in_c();
  // The types outlast their schema.
  owned.reset();
  ASSERT_TRUE(until([&] { return read(copies, id).has_value(); }));

  std::string order;
  const auto note = keep([&](tw_world* world, tw_status status, const void*) {
    order += status == TW_CANCELLED ? "cancelled, " : "ended otherwise, ";
    EXPECT_REFUSED(tw_world_despawn(world, id), TW_FAILED_PRECONDITION, "the world has ended");
  });
  const tw_call call{
      .size = sizeof call, .type = trade, .target = id, .on_result = note, .user = note.user};
  EXPECT_TW(tw_world_call(copies, &call));
  EXPECT_TW(with([&](tw_world*) { order += "end"; }, tw_world_on_end, copies));
  ASSERT_TRUE(until([&] { return pending; }));
  EXPECT_TW(tw_world_call(copies, &call));
  EXPECT_TW(tw_client_destroy(std::exchange(c_client, nullptr)));
  EXPECT_EQ(order, "cancelled, cancelled, end");
}

TEST_F(CInterface, AThreadedServerGivesBackWhatItsGameAndItsJobsReturn) {
  tw_server_options options{.size = sizeof options, .listen = "0.0.0.0:0", .unpinned = true};
  tw_server* server = nullptr;
  EXPECT_NE(tw_server_start(schema, &options, &server), TW_OK);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "key", tw_error_message());
  options.listen = "127.0.0.1:0";
  options.game = [](void*, tw_world*) { return tw_fail(TW_DATA_LOSS, "no level"); };
  EXPECT_REFUSED(tw_server_start(schema, &options, &server), TW_DATA_LOSS, "no level");
  options.game = [](void*, tw_world*) -> tw_status { throw std::runtime_error("from C++"); };
  EXPECT_REFUSED(tw_server_start(schema, &options, &server), TW_INTERNAL, "from C++");
  EXPECT_EQ(server, nullptr);

  options.game = [](void*, tw_world*) -> tw_status { return TW_OK; };
  ASSERT_EQ(tw_server_start(schema, &options, &server), TW_OK);
  const auto job = [&](tw_world* world) { return tw_peer_kick(world, 7, nullptr); };
  EXPECT_REFUSED(with(job, tw_server_run, server, "main"), TW_NOT_FOUND, "peer 7");
  EXPECT_REFUSED(with(job, tw_server_run, server, "attic"), TW_NOT_FOUND, "attic");
  EXPECT_REFUSED(tw_server_poll(server), TW_FAILED_PRECONDITION, "its own threads");
  const auto stop = [](tw_world* world) { EXPECT_TW(tw_server_stop(tw_world_server(world))); };
  EXPECT_TW(with(stop, tw_server_post, server));
  EXPECT_TW(tw_server_wait(server));
  EXPECT_TW(tw_server_destroy(server));
}

}  // namespace
}  // namespace tickwire::twins
