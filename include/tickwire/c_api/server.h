#pragma once

// A server, its rooms, and its clients as a room sees them. A build of the client half alone has
// none of these functions.

#include "tickwire/c_api/world.h"

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tw_server tw_server;

/// Sets a room up, on its thread: spawns, and adds callbacks. After an error there is no room.
typedef tw_status (*tw_game_fn)(void* user, tw_world* world);

typedef struct tw_login {
  size_t size;
  /// Any bytes that the client chose. Keep them out of logs.
  tw_string credential;
  /// The room that it asks for, which may be any bytes too.
  tw_string room;
  const char* address;
} tw_login;

typedef struct tw_admission tw_admission;

/// Decides who gets in, on any of the server's threads. A client that is refused reads the message.
typedef tw_status (*tw_admit_fn)(void* user, const tw_login* login, tw_admission* admission);
/// Either may be null. A later login with the same user id replaces the earlier one.
TW_API tw_status tw_admission_set(tw_admission* admission, const char* user_id, const char* room);

typedef struct tw_server_options {
  size_t size;
  /// The default is "127.0.0.1:7777". Port 0 takes a free one.
  const char* listen;
  const char* public_address;
  /// The text of a private key, or a file that holds it. With neither, it listens on loopback only.
  const char* private_key;
  const char* key_file;
  /// "auto", "uring", "epoll" or "portable".
  const char* backend;
  /// For the main room. Null starts with no room.
  tw_game_fn game;
  /// Null admits everyone.
  tw_admit_fn admit;
  /// It is called on a thread of its own, or in place for a polled server.
  tw_report_fn report;
  /// For those three.
  void* user;
  /// Up to 12. The default is one of each delivery, so that `TW_LANE_ORDERED` names its lane.
  const tw_delivery* lanes;
  size_t lane_count;
  const tw_link* link;
  /// By default 4,096.
  size_t max_clients;
  /// From one client: by default 5,000. `SIZE_MAX` is no limit.
  size_t max_datagrams_per_second;
  /// By default 60.
  int32_t tick_rate;
  /// Threads: by default 1. With -1, one for each usable CPU.
  int32_t shards;
  /// The default is `TW_AT_TICK`.
  tw_latency latency;
  /// Its threads are not pinned to CPUs.
  bool unpinned;
  uint8_t reserved[3];
} tw_server_options;

/// Starts a server on threads of its own, and returns once it listens and `game` has run. Any
/// thread may use a server.
TW_API tw_status tw_server_start(const tw_schema* schema, const tw_server_options* options,
                                 tw_server** server);
/// Takes no new clients, and stops once the last has left or the time has passed. Those who are
/// refused or cut off read `text`. It does not wait.
TW_API tw_status tw_server_drain(tw_server* server, double seconds, const char* text);
/// Asks it to tell its clients and end. It does not wait.
TW_API tw_status tw_server_stop(tw_server* server);
/// Blocks until it has ended. Like the other calls that block, it fails inside its callbacks.
TW_API tw_status tw_server_wait(tw_server* server);
/// Stops it, blocks until it has ended, and frees it.
TW_API tw_status tw_server_destroy(tw_server* server);

/// What to give to clients, such as "127.0.0.1:7777". It lasts as long as the server.
TW_API const char* tw_server_address(const tw_server* server);

typedef struct tw_server_info {
  size_t size;
  uint64_t rooms;
  uint64_t clients;
  /// Totals over all rooms. Missed ticks were skipped, and merged ones were sent with the next.
  int64_t ticks;
  int64_t missed_ticks;
  int64_t merged_ticks;
  uint64_t bytes_sent;
  uint64_t bytes_received;
  bool running;
  uint8_t reserved[7];
} tw_server_info;

TW_API tw_status tw_server_get_info(const tw_server* server, tw_server_info* info);

// A server inside the host's own loop. It has one shard, which runs in the polls. These calls, with
// `tw_server_wait` and `tw_server_destroy`, are then for one thread at a time.

TW_API tw_status tw_server_start_polled(const tw_schema* schema, const tw_server_options* options,
                                        tw_server** server);
/// Does what is due, without blocking. Once it has ended, it returns `TW_CANCELLED` or its fault.
TW_API tw_status tw_server_poll(tw_server* server);
/// For a host that sets the pace: a poll that moves the clock on by exactly one tick. From then on
/// `tw_server_poll` does all but pass a tick.
TW_API tw_status tw_server_tick(tw_server* server);
TW_API tw_status tw_server_next_wait(tw_server* server, tw_wait* wait);
/// An open room, for the host to use until the next poll. A null name is the main room.
TW_API tw_world* tw_server_world(tw_server* server, const char* room);

// Rooms. A null name is the main room.

typedef struct tw_room_options {
  size_t size;
  tw_game_fn game;
  void* user;
  /// Told to each client that enters, such as the level to load.
  const char* details;
  size_t max_clients;
  /// It closes after so long with no clients. The default is never.
  double empty_timeout_seconds;
  /// The default is the server's.
  int32_t tick_rate;
  /// Any client may ask for it by name.
  bool listed;
  /// A client does not join until it calls `tw_client_loaded`.
  bool wait_for_load;
  bool tick_when_empty;
  uint8_t reserved[1];
} tw_room_options;

/// Blocks until `game` has run. Inside a server's callbacks, and for a polled server, it returns at
/// once instead, with the name ready for use, and a failure that comes later is reported.
TW_API tw_status tw_server_open_room(tw_server* server, const char* name,
                                     const tw_room_options* options);
/// Runs `job` on the room's thread between two frames, and returns what it does. It blocks, or
/// returns at once, as `tw_server_open_room` does.
TW_API tw_status tw_server_run(tw_server* server, const char* room, tw_game_fn job, void* user);
/// Has `job` run in the next frame of the room that `tw_server_options::game` made, with no lock
/// and no wait. If the server stops first, it does not run.
TW_API tw_status tw_server_post(tw_server* server, tw_world_fn job, void* user);

/// Null on a client.
TW_API tw_server* tw_world_server(tw_world* world);
/// Closes a room after its next frame. Its clients read `text`.
TW_API tw_status tw_world_close(tw_world* world, const char* text);

// Clients. Each of these fails with `TW_NOT_FOUND` for a peer that has left.

typedef void (*tw_join_fn)(void* user, tw_world* world, tw_peer peer);
typedef void (*tw_leave_fn)(void* user, tw_world* world, tw_peer peer, const char* reason);
TW_API tw_status tw_world_on_peer_join(tw_world* world, tw_join_fn callback, void* user);
/// Once for each peer that joined. The peer and its entities are still there.
TW_API tw_status tw_world_on_peer_leave(tw_world* world, tw_leave_fn callback, void* user);

/// As `tw_world_entities`, in the order that they joined.
TW_API tw_status tw_world_peers(tw_world* world, tw_peer* peers, size_t capacity, size_t* count);

/// The input struct for the present tick, or null before the first. Read it in `TW_FIXED_UPDATE`.
TW_API const void* tw_peer_input(tw_world* world, tw_peer peer, const tw_type* type);

typedef struct tw_peer_info {
  size_t size;
  /// It lasts as long as the peer.
  tw_string user_id;
  char address[64];
  double round_trip_seconds;
  double loss;
} tw_peer_info;

TW_API tw_status tw_peer_get_info(tw_world* world, tw_peer peer, tw_peer_info* info);
/// The client reads `text`.
TW_API tw_status tw_peer_kick(tw_world* world, tw_peer peer, const char* text);
/// To another room, on the same connection.
TW_API tw_status tw_peer_move(tw_world* world, tw_peer peer, const char* room);

/// It sees what is within `radius` of an entity, or of a point. A null point is everywhere.
TW_API tw_status tw_peer_look_from(tw_world* world, tw_peer peer, tw_entity entity, float radius);
TW_API tw_status tw_peer_look_from_point(tw_world* world, tw_peer peer, const tw_vec3* point,
                                         float radius);

typedef int32_t tw_visibility;
enum { TW_BY_THE_RULES, TW_SHOWN, TW_HIDDEN };
TW_API tw_status tw_peer_set_visibility(tw_world* world, tw_peer peer, tw_entity entity,
                                        tw_visibility visibility);
/// Groups are numbered from 1.
TW_API tw_status tw_peer_set_group(tw_world* world, tw_peer peer, uint32_t group, bool member);
/// Caps the state sent to it, headers included.
TW_API tw_status tw_peer_set_budget(tw_world* world, tw_peer peer, size_t bytes_per_second);

// NOLINTEND(readability-identifier-naming)
