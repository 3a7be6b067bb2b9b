#include "c_api/client.h"

#include "c_api/options.h"

using namespace tickwire;
using namespace tickwire::c_api;
using detail::Untyped;

void tw_client::check_idle() const {
  if (depth != 0) throw UsageError("this cannot be called inside the client's own callbacks");
}

namespace tickwire::c_api {
namespace {

Client& open_client(tw_client* client) {
  if (given(client, "the client")->ending) throw UsageError("the client has ended");
  return *client->client;
}

ClientOptions client_options(const tw_client_options& said, tw_client& client) {
  ClientOptions options;
  options.server = text_from(said.server, options.server);
  if (said.public_key != nullptr) options.key = value_of(PublicKey::parse(said.public_key));
  const Bytes credential = bytes_from(said.credential.data, said.credential.size, "the credential");
  options.credential = std::string_view(said.credential.data, credential.size());
  options.room = text_from(said.room);
  Duration& timeout = options.transport.connect_timeout;
  timeout = duration_from(said.connect_timeout_seconds, "connect_timeout_seconds", timeout);
  take_common_options(said, options, &client.depth);
  return options;
}

}  // namespace
}  // namespace tickwire::c_api

tw_status tw_client_connect(const tw_schema* schema, const tw_client_options* options,
                            tw_client** client) {
  return guarded([&] {
    *given(client, "the place for the client") = nullptr;
    auto made = std::make_unique<tw_client>();
    made->types = given(schema, "the schema")->types;
    made->client = value_of(Client::connect(
        schema->checked(), client_options(read_tagged(options, "tw_client_options"), *made)));
    made->world = &made->client->add<tw_world>(
        {.types = &made->types, .client = made->client.get(), .depth = &made->depth});
    *client = made.release();
  });
}

tw_status tw_client_destroy(tw_client* client) {
  return guarded([&] {
    if (client == nullptr) return;
    client->check_idle();
    client->ending = client->world->closed = true;
    client->client.reset();
    delete client;
  });
}

tw_world* tw_client_world(tw_client* client) {
  return guarded([&] { return given(client, "the client")->world; });
}

tw_status tw_client_poll(tw_client* client, double wait_seconds) {
  return guarded([&] {
    Client& own = open_client(client);
    client->check_idle();
    if (wait_seconds == 0) {
      own.poll();
    } else {
      const Duration wait = duration_from(wait_seconds, "wait_seconds");
      own.poll_until(std::chrono::steady_clock::now() + wait);
    }
    const std::optional<CloseReason>& closed = own.channel().close_reason();
    return closed && own.status().ok() ? closed->to_status() : own.status();
  });
}

tw_status tw_client_next_wait(tw_client* client, tw_wait* wait) {
  return guarded([&] {
    Client& own = open_client(client);
    client->check_idle();
    write_wait(own, wait);
  });
}

tw_status tw_client_close(tw_client* client) {
  return guarded([&] { open_client(client).channel().begin_close({.text = "the client left"}); });
}

tw_status tw_client_send_input(tw_client* client, const tw_type* type, const void* input) {
  return guarded([&] {
    Client& own = open_client(client);
    return (own.*Untyped::kSetInput)(client->world->type(type, tw_type::Role::input),
                                     static_cast<const std::byte*>(given(input, "the input")));
  });
}

tw_status tw_client_on_room(tw_client* client, tw_room_fn callback, void* user) {
  return guarded([&] {
    given(callback, "the callback");
    open_client(client).on_room([=](const RoomEntry& room) {
      client->world->call_back(callback, user, room.name.c_str(), room.details.c_str());
    });
  });
}

tw_status tw_client_loaded(tw_client* client) {
  return guarded([&] { open_client(client).loaded(); });
}

tw_status tw_client_get_info(tw_client* client, tw_client_info* info) {
  return guarded([&] {
    const Client& own = open_client(client);
    const ClientStats stats = own.stats();
    write_tagged<tw_client_info>({.peer = id_of(own.peer_id()),
                                  .server_tick = count(own.server_tick()),
                                  .entities = stats.entities,
                                  .round_trip_seconds = to_seconds(stats.connection.round_trip),
                                  .loss = stats.connection.loss,
                                  .bytes_sent = stats.connection.bytes_sent,
                                  .bytes_received = stats.connection.bytes_received,
                                  .connected = own.is_connected()},
                                 info, "tw_client_info");
  });
}
