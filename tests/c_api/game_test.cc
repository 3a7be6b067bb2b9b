// C on both ends.

#include <poll.h>

#include "c_api/rig.h"
#include "task/allocations.h"

namespace tickwire::twins {
namespace {

TEST_F(CInterface, AValueMayPointIntoTheOldOneOrAwayFromIt) {
  tw_world* room = serve_in_c();
  Hero truth = varied(9);
  const tw_entity id = spawn(room, truth);
  const auto* held = static_cast<const CHero*>(tw_entity_read(room, id, hero));

  std::vector<CItem> bag = items_of<CItem>(held->parcel.bag);
  bag.push_back(bag.front());
  const tw_list longer = view_of(bag);
  EXPECT_TW(tw_entity_set(room, id, var("parcel.bag"), &longer));
  truth.parcel.bag.push_back(truth.parcel.bag.front());
  const tw_list rest{static_cast<const float*>(held->trail.items) + 1, held->trail.count - 1};
  EXPECT_TW(tw_entity_set(room, id, var("trail"), &rest));
  truth.trail.erase(truth.trail.begin());
  static_cast<CHero*>(tw_entity_edit(room, id, hero))->parcel.name = {"a literal", 9};
  truth.parcel.name = "a literal";

  tw_world* copies = join_in_c();
  EXPECT_TRUE(until([&] { return read(copies, id) == truth; }));
  EXPECT_TW(tw_entity_set(room, id, var("parcel"), &held->parcel));
  EXPECT_TRUE(read(room, id) == truth);
  EXPECT_TW(tw_world_despawn(room, id));
  EXPECT_TRUE(until([&] { return !read(copies, id); }));
}

TEST_F(CInterface, AnOwnerWritesWhatItMayAndTheServerChecksIt) {
  tw_world* room = serve_in_c();
  const tw_entity id = spawn(room);
  const auto grant = [](tw_world* world, tw_entity entity, tw_peer peer) {
    EXPECT_TW(tw_entity_set_owner(world, entity, peer, false));
  };
  const auto check = [](tw_world*, tw_entity, tw_peer, void* proposed) {
    tw_string& motto = static_cast<CHero*>(proposed)->motto;
    if (text_of(motto) == "rude") motto = {"****", 4};
    return true;
  };
  EXPECT_TW(with(grant, tw_world_on_ownership_request, room, hero));
  EXPECT_TW(with(check, tw_world_check, room, hero));
  tw_world* copies = join_in_c();
  int overruled = 0;
  EXPECT_TW(with([&](tw_world*, tw_entity) { ++overruled; }, tw_world_on_entity, copies, hero,
                 TW_OVERRULE));
  ASSERT_TRUE(until([&] { return read(copies, id).has_value(); }));

  const tw_string rude{"rude", 4};
  const tw_string kind{"kind", 4};
  EXPECT_REFUSED(tw_entity_set(copies, id, var("motto"), &kind), TW_FAILED_PRECONDITION, "passive");
  tw_status claimed = TW_PENDING;
  EXPECT_TW(with([&](tw_world*, tw_status status, const void*) { claimed = status; },
                 tw_entity_request_ownership, copies, id));
  ASSERT_TRUE(until([&] { return claimed == TW_OK; }));
  EXPECT_REFUSED(tw_entity_set(copies, id, var("parcel.name"), &kind), TW_FAILED_PRECONDITION,
                 "parcel.name");
  EXPECT_TW(tw_entity_set(copies, id, var("motto"), &rude));
  ASSERT_TRUE(until([&] { return overruled == 1 && read(copies, id)->motto == "****"; }));
  EXPECT_TW(tw_entity_set(copies, id, var("motto"), &kind));
  EXPECT_TRUE(until([&] { return read(room, id)->motto == "kind"; }));
}

TEST_F(CInterface, AnEntityThatIsThereBecomesAClientsPlayer) {
  tw_world* room = serve_in_c();
  const tw_entity id = spawn(room);
  tw_world* copies = join_in_c();
  const tw_peer peer = first_peer(room);
  EXPECT_REFUSED(tw_entity_set_player(room, id, 0, false), TW_NOT_FOUND, "peer 0");
  EXPECT_TW(tw_entity_set_player(room, id, peer, true));
  EXPECT_EQ(tw_world_player(room, peer), id);
  ASSERT_TRUE(until([&] { return tw_world_player(copies, 0) == id; }));
  tw_entity_info info{.size = sizeof info};
  EXPECT_TRUE(until([&] { return tw_entity_get_info(copies, id, &info) == TW_OK && info.active; }));
}

TEST_F(CInterface, APoseIsShownBetweenTheValuesThatCame) {
  tw_world* room = serve_in_c();
  const tw_entity id = spawn(room);
  const tw_var* pose = var("parcel.pose");
  EXPECT_TW(tw_world_interpolate(room, pose));
  const auto walk = [&](tw_world* world) {
    tw_time now{.size = sizeof now};
    EXPECT_TW(tw_world_time(world, &now));
    const tw_pose next{.position = {static_cast<float>(now.tick), 0, 0}};
    EXPECT_TW(tw_entity_set(world, id, pose, &next));
  };
  EXPECT_TW(with(walk, tw_world_on_stage, room, TW_FIXED_UPDATE));
  tw_world* copies = join_in_c();
  const tw_timeline_options delayed{.size = sizeof delayed, .min_delay_seconds = 0.05};
  EXPECT_TW(tw_world_set_timeline(copies, &delayed));
  EXPECT_TW(tw_world_interpolate(copies, pose));

  // What came is whole numbers, and the walker is at the number of its tick.
  tw_pose shown{};
  tw_time now{.size = sizeof now};
  ASSERT_TRUE(until([&] {
    if (tw_entity_shown(copies, id, pose, &shown) != TW_OK) return false;
    EXPECT_TW(tw_world_time(copies, &now));
    const float part = shown.position.x - std::floor(shown.position.x);
    return part > 0.2F && part < 0.8F && std::abs(shown.position.x - now.view_time) < 0.01;
  }));
  EXPECT_LT(shown.position.x, read(copies, id)->parcel.pose.position.x);
  EXPECT_EQ(shown.rotation.w, 1);
  tw_pose past{};
  EXPECT_TW(tw_entity_rewind(room, id, pose, now.view_time, &past));
  EXPECT_NEAR(past.position.x, shown.position.x, 0.5);
  EXPECT_REFUSED(tw_world_interpolate(copies, var("motto")), TW_INVALID_ARGUMENT, "not a pose");
  EXPECT_REFUSED(tw_entity_shown(copies, id, var("parcel.aim"), &shown), TW_FAILED_PRECONDITION,
                 "tw_world_interpolate");
}

TEST_F(CInterface, AClientSeesWhatItsOrdersAllow) {
  tw_world* room = serve_in_c();
  tw_world* copies = join_in_c();
  const tw_peer peer = first_peer(room);
  const tw_entity own = spawn(room, {}, {.owner = peer, .player = true});
  const tw_entity far = spawn(room, {.parcel = {.pose = {.position = {500, 0, 0}}}});
  const tw_entity grouped = spawn(room, {}, {.group = 3});
  const auto comes_to_see = [&](const std::set<tw_entity>& wanted) {
    return until([&] {
      std::array<tw_entity, 3> ids{};
      std::size_t count = 0;
      EXPECT_TW(tw_world_entities(copies, hero, ids.data(), ids.size(), &count));
      return std::set(ids.begin(), ids.begin() + count) == wanted;
    });
  };
  EXPECT_TRUE(comes_to_see({own, far}));
  EXPECT_EQ(tw_world_player(copies, 0), own);
  EXPECT_TW(tw_peer_look_from(room, peer, own, 10));
  EXPECT_TW(tw_peer_set_group(room, peer, 3, true));
  EXPECT_TRUE(comes_to_see({own, grouped}));
  EXPECT_TW(tw_peer_set_visibility(room, peer, grouped, TW_HIDDEN));
  const tw_vec3 beside{495, 0, 0};
  EXPECT_TW(tw_peer_look_from_point(room, peer, &beside, 10));
  EXPECT_TRUE(comes_to_see({own, far}));

  std::string why;
  EXPECT_TW(with([&](tw_world*, tw_peer, const char* reason) { why = reason; },
                 tw_world_on_peer_leave, room));
  EXPECT_TW(tw_peer_kick(room, peer, "enough"));
  ASSERT_TRUE(until([&] { return !read(room, own) && polled != TW_OK; }));
  EXPECT_REFUSED(tw_client_poll(c_client, 0), TW_PERMISSION_DENIED, "enough");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "kicked", why);
  EXPECT_REFUSED(tw_peer_kick(room, peer, "again"), TW_NOT_FOUND, "is not here");
}

TEST_F(CInterface, AdmitsToARoomMovesAndDrains) {
  tw_world* lobby = serve_in_c({.admit = [](void*, const tw_login* login, tw_admission* admission) {
    if (text_of(login->credential) != "sesame") return tw_fail(TW_UNAUTHENTICATED, "who is that");
    return tw_admission_set(admission, "ann", nullptr);
  }});
  join_in_c();
  ASSERT_TRUE(until([&] { return polled != TW_OK; }));
  EXPECT_REFUSED(polled, TW_PERMISSION_DENIED, "who is that");
  EXPECT_TW(tw_client_destroy(c_client));

  join_in_c({.credential = {"sesame", 6}});
  std::string rooms;
  const auto enter = [&](tw_world*, const char* name, const char* details) {
    rooms += std::string(name) + ":" + details + " ";
  };
  EXPECT_TW(with(enter, tw_client_on_room, c_client));
  const tw_peer peer = first_peer(lobby);
  tw_peer_info info{.size = sizeof info};
  EXPECT_TW(tw_peer_get_info(lobby, peer, &info));
  EXPECT_EQ(text_of(info.user_id), "ann");
  const tw_room_options cave{
      .size = sizeof cave, .game = [](void*, tw_world*) { return 0; }, .details = "dark"};
  EXPECT_TW(tw_server_open_room(c_server, "cave", &cave));
  EXPECT_REFUSED(tw_server_open_room(c_server, "cave", &cave), TW_ALREADY_EXISTS, "cave");
  EXPECT_TW(tw_peer_move(lobby, peer, "cave"));
  EXPECT_TRUE(until([&] { return rooms == "main: cave:dark "; })) << rooms;

  EXPECT_TW(tw_server_drain(c_server, 0.01, "new version"));
  ASSERT_TRUE(until([&] { return polled != TW_OK; }));
  EXPECT_REFUSED(polled, TW_UNAVAILABLE, "new version");
  EXPECT_TRUE(until([&] { return tw_server_poll(c_server) == TW_CANCELLED; }));
}

TEST_F(CInterface, ACallReachesChosenPeersIfItsRelayHookLetsIt) {
  const tw_call_options between{
      .size = sizeof between, .to = TW_TO_CHOSEN, .callers = TW_BY_ANYONE, .between_clients = true};
  const tw_type* whisper = tw_schema_call(schema, "Whisper", &kItem, &between);
  tw_world* room = serve_in_c();
  const auto censor = [](tw_world*, const tw_request* request) {
    CItem& item = *static_cast<CItem*>(request->message);
    item.label = {"checked", 7};
    return item.count != 2;
  };
  EXPECT_TW(with(censor, tw_world_on_relay, room, whisper));
  tw_world* copies = join_in_c();
  const tw_peer peer = first_peer(room);
  std::string heard;
  const auto hear = [&](tw_world*, const tw_request* request) -> tw_status {
    const CItem& item = *static_cast<const CItem*>(request->message);
    heard += text_of(item.label) + std::to_string(item.count) + " ";
    return TW_OK;
  };
  EXPECT_TW(with(hear, tw_world_handle, copies, whisper));
  const tw_call usual{.size = sizeof usual, .type = whisper, .peers = &peer, .peer_count = 1};
  EXPECT_TW(tw_world_call(room, &usual));
  ASSERT_TRUE(until([&] { return heard == "new1 "; })) << heard;

  tw_client* other = nullptr;
  const tw_client_options joining{.size = sizeof joining, .server = address.c_str()};
  EXPECT_TW(tw_client_connect(schema, &joining, &other));
  tw_client_info info{.size = sizeof info};
  EXPECT_TRUE(until([&] {
    return tw_client_poll(other, 0) == TW_OK && tw_client_get_info(other, &info) == TW_OK &&
           info.connected;
  }));
  for (const CItem& item : {CItem{{}, 2}, CItem{{}, 3}}) {
    tw_call call = usual;
    call.message = &item;
    EXPECT_TW(tw_world_call(tw_client_world(other), &call));
  }
  EXPECT_TRUE(until([&] { return tw_client_poll(other, 0) == TW_OK && heard == "new1 checked3 "; }))
      << heard;
  EXPECT_TW(tw_client_destroy(other));
}

TEST_F(CInterface, ARoomWaitsForALoadKeepsAParentAndCloses) {
  serve_in_c();
  const tw_room_options slow{.size = sizeof slow,
                             .game = [](void*, tw_world*) { return 0; },
                             .listed = true,
                             .wait_for_load = true};
  EXPECT_TW(tw_server_open_room(c_server, "slow", &slow));
  ASSERT_TRUE(until([&] { return tw_server_world(c_server, "slow") != nullptr; }));
  tw_world* room = tw_server_world(c_server, "slow");
  const tw_entity parent = spawn(room);
  const tw_entity child = spawn(room);
  EXPECT_TW(tw_entity_set_parent(room, child, parent));
  tw_world* copies = join_in_c({.room = "slow"});
  tw_client_info client{.size = sizeof client};
  ASSERT_TRUE(
      until([&] { return tw_client_get_info(c_client, &client) == 0 && client.connected; }));
  for (int i = 0; i < 30; ++i) turn();
  EXPECT_FALSE(read(copies, parent));

  EXPECT_TW(tw_client_loaded(c_client));
  tw_entity_info info{.size = sizeof info};
  EXPECT_TRUE(until(
      [&] { return tw_entity_get_info(copies, child, &info) == 0 && info.parent == parent; }));
  EXPECT_TW(tw_world_close(room, "time is up"));
  ASSERT_TRUE(until([&] { return polled != TW_OK; }));
  EXPECT_REFUSED(polled, TW_UNAVAILABLE, "time is up");
}

TEST_F(CInterface, AHostWaitsOnTheDescriptorAndSetsThePace) {
  tw_world* room = serve_in_c({.latency = TW_ON_ARRIVAL});
  EXPECT_TW(tw_server_tick(c_server));
  tw_time before{.size = sizeof before};
  tw_time after = before;
  EXPECT_TW(tw_world_time(room, &before));
  for (int i = 0; i < 5; ++i) EXPECT_TW(tw_server_tick(c_server));
  EXPECT_TW(tw_world_time(room, &after));
  EXPECT_EQ(after.tick, before.tick + 5);

  tw_wait wait{.size = sizeof wait};
  EXPECT_TW(tw_server_next_wait(c_server, &wait));
  pollfd watched{.fd = static_cast<int>(wait.descriptor), .events = POLLIN};
  EXPECT_EQ(::poll(&watched, 1, 0), 0);
  join_in_c();
  EXPECT_TW(tw_client_poll(c_client, 0));
  EXPECT_EQ(::poll(&watched, 1, 5000), 1);
  EXPECT_TW(tw_client_next_wait(c_client, &wait));
  EXPECT_GE(wait.descriptor, 0);
  EXPECT_LT(wait.seconds, 1);
}

TEST_F(CInterface, ASteadyTickAllocatesNothing) {
  tw_world* room = serve_in_c();
  const tw_entity id = spawn(room, varied(10));
  const tw_var* name = var("parcel.name");
  const auto play = [&](int ticks) {
    for (int i = 0; i < ticks; ++i) {
      ++static_cast<CHero*>(tw_entity_edit(room, id, hero))->parcel.gold;
      const tw_string text{"some longer text", i % 2 == 0 ? 4U : 16U};
      tw_entity_set(room, id, name, &text);
      tw_entity_read(room, id + 1, hero);
      tw_server_tick(c_server);
    }
  };
  play(1200);
  const std::size_t before = allocations();
  play(100);
  EXPECT_EQ(allocations(), before);
}

TEST_F(CInterface, AnEntityMayOutliveItsOwnerAndAnEmptyRoomMayClose) {
  tw_world* room = serve_in_c();
  join_in_c();
  const tw_peer peer = first_peer(room);
  const tw_entity kept = spawn(room, {}, {.owner = peer, .outlives_owner = true});
  const tw_entity lost = spawn(room, {}, {.owner = peer});
  EXPECT_TW(tw_peer_kick(room, peer, "bye"));
  EXPECT_TRUE(until([&] { return !read(room, lost); }));
  EXPECT_TRUE(read(room, kept));

  const tw_room_options brief{.size = sizeof brief,
                              .game = [](void*, tw_world*) -> tw_status { return TW_OK; },
                              .empty_timeout_seconds = 0.2};
  EXPECT_TW(tw_server_open_room(c_server, "brief", &brief));
  EXPECT_TRUE(until([&] { return tw_server_world(c_server, "brief") != nullptr; }));
  EXPECT_TRUE(until([&] { return tw_server_world(c_server, "brief") == nullptr; }));
}

TEST_F(CInterface, ABudgetThinsWhatAPeerIsSent) {
  tw_world* room = serve_in_c();
  tw_world* copies = join_in_c();
  EXPECT_TW(tw_peer_set_budget(room, first_peer(room), 2000));
  tw_entity last = 0;
  for (int i = 0; i < 500; ++i) last = spawn(room, varied(9));
  for (int i = 0; i < 100; ++i) turn();
  EXPECT_FALSE(read(copies, last));
  EXPECT_TW(tw_peer_set_budget(room, first_peer(room), 100'000'000));
  EXPECT_TRUE(until([&] { return read(copies, last).has_value(); }));
}

}  // namespace
}  // namespace tickwire::twins
