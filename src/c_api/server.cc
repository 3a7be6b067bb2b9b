#include "c_api/server.h"

#include "c_api/options.h"
#include "shard/outcome.h"
#include "tickwire/endpoint/key_file.h"

struct tw_admission : tickwire::Admission {};  // NOLINT(readability-identifier-naming)

namespace tickwire::c_api {
namespace {

absl::Status run_job(tw_world& world, tw_game_fn job, void* user) {
  forget_error();
  return status_from(world.call_back(job, user));
}

/// A room learns of a failed set-up only by an exception, which would lose its code. So the failure
/// also goes to `outcome`, or with none, to the reporter.
Game game_of(tw_server& server, tw_game_fn game, void* user, absl::Status* outcome) {
  return [&server, game, user, outcome](Room& room) {
    server.rooms = &room.rooms();
    tw_world& world = room.add<tw_world>({.types = &server.types,
                                          .server = &server,
                                          .depth = server.polled ? &server.depth : nullptr});
    const absl::Status status = run_job(world, game, user);
    if (status.ok()) {
      server.set_up = true;
      return;
    }
    if (outcome != nullptr) outcome->Update(status);
    throw Failure(status.code(), std::string(status.message()));
  };
}

AdmissionHook admission_hook(tw_admit_fn admit, void* user) {
  return [admit, user](const Login& login) -> absl::StatusOr<Admission> {
    const std::string address = login.address.to_string();
    const tw_login told{.size = sizeof told,
                        .credential = {login.credential.c_str(), login.credential.size()},
                        .room = {login.room.c_str(), login.room.size()},
                        .address = address.c_str()};
    tw_admission admission;
    forget_error();
    if (absl::Status status = status_from(admit(user, &told, &admission)); !status.ok()) {
      return status;
    }
    return Admission{.user = std::move(admission.user), .room = std::move(admission.room)};
  };
}

void take_transport_options(const tw_server_options& said, ListenerOptions& options) {
  if (said.lane_count > kMaxLanes) refuse("there are ", said.lane_count, " lanes: give up to 12");
  if (said.lane_count != 0) {
    options.lanes.clear();
    for (const tw_delivery lane : std::span(given(said.lanes, "lanes"), said.lane_count)) {
      options.lanes.push_back({enum_from(lane, Delivery::latest, "tw_delivery")});
    }
  }
  if (said.max_clients != 0) options.max_clients = said.max_clients;
  if (const std::size_t most = said.max_datagrams_per_second; most != 0) {
    options.max_datagrams_per_second = most == SIZE_MAX ? 0 : most;
  }
}

ServerOptions server_options(const tw_server_options& said) {
  ServerOptions options;
  options.listen = text_from(said.listen, options.listen);
  options.public_address = text_from(said.public_address);
  if (said.private_key != nullptr && said.key_file != nullptr) {
    refuse("give private_key or key_file, and not both");
  }
  if (said.private_key != nullptr) options.key = value_of(PrivateKey::parse(said.private_key));
  if (said.key_file != nullptr) options.key = value_of(load_key<PrivateKey>(said.key_file));
  if (said.backend != nullptr) options.backend = value_of(parse_backend(said.backend));
  if (said.admit != nullptr) options.admit = admission_hook(said.admit, said.user);
  if (said.tick_rate != 0) options.tick_rate = said.tick_rate;
  if (said.shards != 0) options.shards = said.shards == -1 ? 0 : said.shards;
  options.pin.enabled = !said.unpinned;
  take_transport_options(said, options.transport);
  take_common_options(said, options, nullptr);
  return options;
}

Rooms& rooms_of(tw_server* server) {
  Rooms* early = given(server, "the server")->rooms;
  return early != nullptr ? *early : server->get().rooms();
}

/// No thread may wait for what it might have to do itself.
bool may_wait(const tw_server& server) { return !server.polled && !server.in_callback(); }

absl::Status outcome_of(Answer<> answer, bool wait) {
  return wait || answer.ready() ? answer.wait() : absl::OkStatus();
}

}  // namespace

tw_world& world_of(World& room) {
  for (const std::unique_ptr<Module>& module : room.core().modules) {
    if (auto* own = dynamic_cast<tw_world*>(module.get())) return *own;
  }
  throw UsageError("the room closed before it was set up");
}

}  // namespace tickwire::c_api

using namespace tickwire;
using namespace tickwire::c_api;

tw_server* tw_server::make(const tw_schema* schema, const tw_server_options* options, bool polled,
                           Start start) {
  const auto said = read_tagged(options, "tw_server_options");
  absl::Status outcome;
  auto made = std::make_unique<tw_server>();
  made->types = given(schema, "the schema")->types;
  made->polled = polled;
  std::optional<Game> game;
  if (said.game != nullptr) game.emplace(game_of(*made, said.game, said.user, &outcome));
  try {
    made->owned = start(server_options(said), std::move(game));
  } catch (const Failure&) {
    if (outcome.ok()) throw;
    throw Failure(outcome.code(), absl::StrCat("the game's set-up failed: ", outcome.message()));
  }
  made->running = made->owned.get();
  made->starting.set_value();
  return made.release();
}

Server& tw_server::get() const {
  if (running == nullptr && set_up) started.wait_for(std::chrono::seconds(5));
  if (Server* server = running) return *server;
  throw UsageError("the server has not started yet, or is being freed");
}

bool tw_server::in_callback() const {
  return shard::OnShard::current() != nullptr || server_reports_under_way != 0 ||
         (polled && depth != 0);
}

void tw_server::check_idle() const {
  if (in_callback()) throw UsageError("this cannot be called inside a server's callbacks");
}

tw_status tw_server_start(const tw_schema* schema, const tw_server_options* options,
                          tw_server** server) {
  return guarded([&] {
    *given(server, "the place for the server") = nullptr;
    *server = tw_server::make(
        schema, options, false, [&](const ServerOptions& own, std::optional<Game> game) {
          return value_of(game ? Server::start(schema->checked(), own, *std::move(game))
                               : Server::start(schema->checked(), own));
        });
  });
}

tw_status tw_server_drain(tw_server* server, double seconds, const char* text) {
  return guarded([&] {
    Server& own = given(server, "the server")->get();
    const Duration limit = duration_from(seconds, "seconds");
    text == nullptr ? own.drain(limit) : own.drain(limit, text);
  });
}

tw_status tw_server_stop(tw_server* server) {
  return guarded([&] { given(server, "the server")->get().stop(); });
}

tw_status tw_server_wait(tw_server* server) {
  return guarded([&] {
    given(server, "the server")->check_idle();
    return server->get().wait();
  });
}

tw_status tw_server_destroy(tw_server* server) {
  return guarded([&] {
    if (server == nullptr) return;
    server->check_idle();
    // Its last callbacks may still use it, so it ends before it is freed.
    server->get().stop();
    server->get().wait().IgnoreError();
    server->rooms = nullptr;
    server->running = nullptr;
    server->owned.reset();
    delete server;
  });
}

const char* tw_server_address(const tw_server* server) {
  return guarded([&] { return given(server, "the server")->get().public_address().c_str(); });
}

tw_status tw_server_get_info(const tw_server* server, tw_server_info* info) {
  return guarded([&] {
    const Server& own = given(server, "the server")->get();
    const ServerStats stats = own.stats();
    write_tagged<tw_server_info>({.rooms = stats.rooms,
                                  .clients = stats.clients,
                                  .ticks = stats.ticks,
                                  .missed_ticks = stats.missed_ticks,
                                  .merged_ticks = stats.merged_ticks,
                                  .bytes_sent = stats.socket.bytes_sent,
                                  .bytes_received = stats.socket.bytes_received,
                                  .running = own.running()},
                                 info, "tw_server_info");
  });
}

tw_status tw_admission_set(tw_admission* admission, const char* user_id, const char* room) {
  return guarded([&] {
    given(admission, "the admission")->user = text_from(user_id);
    admission->room = text_from(room);
  });
}

tw_status tw_server_open_room(tw_server* server, const char* name, const tw_room_options* options) {
  return guarded([&] {
    Rooms& rooms = rooms_of(server);
    const auto said = read_tagged(options, "tw_room_options");
    const RoomOptions own{
        .tick_rate = said.tick_rate,
        .listed = said.listed,
        .details = text_from(said.details),
        .max_clients = said.max_clients == 0 ? SIZE_MAX : said.max_clients,
        .wait_for_load = said.wait_for_load,
        .tick_when_empty = said.tick_when_empty,
        .empty_timeout = duration_from(said.empty_timeout_seconds, "the empty timeout", kForever)};
    const bool wait = may_wait(*server);
    absl::Status outcome;
    Game game = game_of(*server, given(said.game, "game"), said.user, wait ? &outcome : nullptr);
    const absl::Status made =
        outcome_of(rooms.create(text_from(name, kMainRoom), std::move(game), own), wait);
    return outcome.ok() ? made : outcome;
  });
}

tw_status tw_server_run(tw_server* server, const char* room, tw_game_fn job, void* user) {
  return guarded([&] {
    Rooms& rooms = rooms_of(server);
    given(job, "the job");
    const bool wait = may_wait(*server);
    absl::Status outcome;
    const auto run = [job, user, result = wait ? &outcome : nullptr](Room& found) {
      const absl::Status status = run_job(world_of(found), job, user);
      if (status.ok()) return;
      result != nullptr ? result->Update(status) : found.scheduler().report(status);
    };
    const absl::Status ran = outcome_of(rooms.call(text_from(room, kMainRoom), run), wait);
    return ran.ok() ? outcome : ran;
  });
}

tw_status tw_server_post(tw_server* server, tw_world_fn job, void* user) {
  return guarded([&] {
    given(job, "the job");
    const auto run = [job, user](World& room) { world_of(room).call_back(job, user); };
    if (given(server, "the server")->get().post(run)) return absl::OkStatus();
    return absl::UnavailableError(
        "the inbox is full, or the room that the server started with is not open");
  });
}

tw_server* tw_world_server(tw_world* world) {
  return guarded([&] { return given(world, "the world")->server; });
}

tw_status tw_world_close(tw_world* world, const char* text) {
  return guarded([&] {
    if (open_world(world).server == nullptr) throw UsageError("a client has tw_client_close");
    static_cast<Room&>(world->world).close(text_from(text, "the room has closed"));
  });
}
