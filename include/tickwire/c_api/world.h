#pragma once

// A world, on either side: entities, variables, interpolation, calls and messages.
//
// A world belongs to one thread, on which its callbacks run. A pointer that a callback is given
// lasts until it returns. A callback must return: it may not throw or `longjmp`.

#include "tickwire/c_api/schema.h"

// NOLINTBEGIN(readability-identifier-naming)

typedef struct tw_world tw_world;

// Frames

typedef int32_t tw_stage;
enum {
  TW_INITIALIZATION,
  TW_EARLY_UPDATE,
  /// Once for each tick.
  TW_FIXED_UPDATE,
  TW_PRE_UPDATE,
  TW_UPDATE,
  TW_PRE_LATE_UPDATE,
  TW_LATE_UPDATE,
  TW_POST_LATE_UPDATE
};

typedef void (*tw_world_fn)(void* user, tw_world* world);

/// Each `tw_world_on_...` adds a callback, unless it says that it replaces one.
TW_API tw_status tw_world_on_stage(tw_world* world, tw_stage stage, tw_world_fn callback,
                                   void* user);
/// The last callback of a world, in which to free what the others used. The world is closed by
/// then.
TW_API tw_status tw_world_on_end(tw_world* world, tw_world_fn callback, void* user);

typedef struct tw_time {
  size_t size;
  int64_t tick;
  double tick_seconds;
  /// In the server's ticks, once something is interpolated: the best guess at its present, and the
  /// time of what is shown.
  double server_time;
  double view_time;
} tw_time;

TW_API tw_status tw_world_time(tw_world* world, tw_time* time);

// Entities

typedef struct tw_spawn_options {
  size_t size;
  tw_peer owner;
  tw_entity parent;
  /// Unless zero, only the members of this group and the owner see it.
  uint32_t group;
  /// Nobody but the owner sees it.
  bool owner_only;
  /// The owner is its active side, and so writes it.
  bool owner_writes;
  /// It stands for its owner: see `tw_world_player`.
  bool player;
  /// It is not despawned when its owner leaves.
  bool outlives_owner;
} tw_spawn_options;

/// Server only. A null `value` is the type's default, and `entity` may be null.
TW_API tw_status tw_world_spawn(tw_world* world, const tw_type* type, const void* value,
                                const tw_spawn_options* options, tw_entity* entity);
/// Server only. It does nothing if the entity has gone already.
TW_API tw_status tw_world_despawn(tw_world* world, tw_entity entity);

/// Writes up to `capacity` ids, and sets `count` to how many entities of the type there are.
TW_API tw_status tw_world_entities(tw_world* world, const tw_type* type, tw_entity* entities,
                                   size_t capacity, size_t* count);
/// Zero if that peer has no player entity here. On a client, peer zero is itself.
TW_API tw_entity tw_world_player(tw_world* world, tw_peer peer);

typedef int32_t tw_event;
enum {
  /// It was spawned or came into sight.
  TW_ENTER,
  /// On a client, a value of it was decoded.
  TW_RECEIVE,
  /// It is despawned or goes out of sight, and can still be read.
  TW_LEAVE,
  /// Its owner or its active side has changed.
  TW_TRANSFER,
  /// On its owner's client, the server has refused or corrected a write.
  TW_OVERRULE
};

typedef void (*tw_entity_fn)(void* user, tw_world* world, tw_entity entity);
TW_API tw_status tw_world_on_entity(tw_world* world, const tw_type* type, tw_event event,
                                    tw_entity_fn callback, void* user);

typedef struct tw_entity_info {
  size_t size;
  const tw_type* type;
  tw_peer owner;
  tw_entity parent;
  /// The server's tick of the value held.
  int64_t tick;
  /// Whether this side writes it.
  bool active;
  uint8_t reserved[7];
} tw_entity_info;

TW_API tw_status tw_entity_get_info(tw_world* world, tw_entity entity, tw_entity_info* info);

// Variables

/// The entity's struct, or null if no such entity of that type is here. It lasts as long as the
/// entity, and what its strings and lists point to lasts until they change.
TW_API const void* tw_entity_read(tw_world* world, tw_entity entity, const tw_type* type);
/// The same, to write to until the tick ends. A string or a list that is pointed elsewhere this way
/// is not copied, so that memory must last: `tw_entity_set` is the safer way to change one.
TW_API void* tw_entity_edit(tw_world* world, tw_entity entity, const tw_type* type);
/// Copies `value` into one member, with all that it points to. It may point into the old value.
TW_API tw_status tw_entity_set(tw_world* world, tw_entity entity, const tw_var* var,
                               const void* value);
/// Has the member go with the next send even if it is the same. Only this releases a manual field.
TW_API tw_status tw_entity_invalidate(tw_world* world, tw_entity entity, const tw_var* var);

/// `was` and `now` point to the member. An entity's first values are no change.
typedef void (*tw_change_fn)(void* user, tw_world* world, tw_entity entity, const void* was,
                             const void* now);
/// When a change of the member arrives from the side that writes it.
TW_API tw_status tw_world_on_change(tw_world* world, const tw_var* var, tw_change_fn callback,
                                    void* user);

// Ownership

/// Server only. Owner zero is nobody. An active owner writes the entity.
TW_API tw_status tw_entity_set_owner(tw_world* world, tw_entity entity, tw_peer owner,
                                     bool owner_active);
/// The same, and the entity then stands for that peer, as if spawned as its player.
TW_API tw_status tw_entity_set_player(tw_world* world, tw_entity entity, tw_peer owner,
                                      bool owner_active);
/// Server only. The entity is then seen and despawned with `parent`. Zero detaches it.
TW_API tw_status tw_entity_set_parent(tw_world* world, tw_entity entity, tw_entity parent);

/// Returns whether to accept an owner's write, and may correct the struct `proposed` first.
typedef bool (*tw_check_fn)(void* user, tw_world* world, tw_entity entity, tw_peer owner,
                            void* proposed);
/// Server only. It replaces the type's check.
TW_API tw_status tw_world_check(tw_world* world, const tw_type* type, tw_check_fn check,
                                void* user);

/// Grants the request by calling `tw_entity_set_owner`.
typedef void (*tw_claim_fn)(void* user, tw_world* world, tw_entity entity, tw_peer peer);
/// Server only. It replaces the type's hook. Without one, each request is denied.
TW_API tw_status tw_world_on_ownership_request(tw_world* world, const tw_type* type,
                                               tw_claim_fn hook, void* user);

/// How a call ended. With an error, `tw_error_message` has the cause and `reply` is null. It runs
/// exactly once, never inside the call, and at the latest with `TW_CANCELLED` as the world ends.
typedef void (*tw_result_fn)(void* user, tw_world* world, tw_status status, const void* reply);
/// Client only. `on_result` may be null.
TW_API tw_status tw_entity_request_ownership(tw_world* world, tw_entity entity,
                                             tw_result_fn on_result, void* user);

// Interpolation

typedef struct tw_timeline_options {
  size_t size;
  /// The bounds of how far the view is behind the state that arrives: by default 0 and 0.25.
  double min_delay_seconds;
  double max_delay_seconds;
  /// How far a value is carried on when nothing newer has come: by default 0.1. Negative is never.
  double max_extrapolation_seconds;
  /// How far the server looks back: by default 0.4.
  double max_rewind_seconds;
} tw_timeline_options;

/// Optional, and only before the first `tw_world_interpolate`.
TW_API tw_status tw_world_set_timeline(tw_world* world, const tw_timeline_options* options);
/// Keeps the recent values of a pose, a rotation, or one to three floats, for each entity.
TW_API tw_status tw_world_interpolate(tw_world* world, const tw_var* var);
/// Writes the value to draw in this frame.
TW_API tw_status tw_entity_shown(tw_world* world, tw_entity entity, const tw_var* var, void* value);
/// Server only. Writes the value that a client saw at its `view_time`.
TW_API tw_status tw_entity_rewind(tw_world* world, tw_entity entity, const tw_var* var,
                                  double view_time, void* value);

// Remote calls

typedef struct tw_call {
  size_t size;
  const tw_type* type;
  /// For a type that has a target.
  tw_entity target;
  /// Null is the type's default.
  const void* message;
  /// The recipients of a call that goes `TW_TO_CHOSEN`. The server may list them for any call.
  const tw_peer* peers;
  size_t peer_count;
  /// By default 10. The call may still run after it.
  double timeout_seconds;
  /// Null if nobody waits. It is not called if `tw_world_call` itself fails.
  tw_result_fn on_result;
  void* user;
} tw_call;

TW_API tw_status tw_world_call(tw_world* world, const tw_call* call);

typedef struct tw_request {
  size_t size;
  /// For `tw_world_answer`.
  uint64_t id;
  tw_entity target;
  tw_peer caller;
  /// The call's struct. A relay hook may change it.
  void* message;
} tw_request;

/// Returns how the call ended, or `TW_PENDING`. The caller reads the message of an error. A call
/// that has a reply needs `tw_world_answer`, inside the handler or later.
typedef tw_status (*tw_handler_fn)(void* user, tw_world* world, const tw_request* request);
/// It replaces the call's handler.
TW_API tw_status tw_world_handle(tw_world* world, const tw_type* call, tw_handler_fn handler,
                                 void* user);
/// Ends a request, once: with a copy of `reply`, or with an error such as `tw_fail` returns.
TW_API tw_status tw_world_answer(tw_world* world, uint64_t request, tw_status status,
                                 const void* reply);

/// Returns whether a client's call may go on to other clients.
typedef bool (*tw_relay_fn)(void* user, tw_world* world, const tw_request* request);
/// Server only. It replaces the call's hook.
TW_API tw_status tw_world_on_relay(tw_world* world, const tw_type* call, tw_relay_fn hook,
                                   void* user);

// Messages. With a `type`, `data` is that struct and `size` its size. With null, they are raw
// bytes.

/// Never waits: `TW_RESOURCE_EXHAUSTED` is back-pressure, and nothing was queued. A client sends to
/// peer zero.
TW_API tw_status tw_world_send(tw_world* world, tw_peer to, tw_lane lane, const tw_type* type,
                               const void* data, size_t size);
/// Server only. It ignores back-pressure, and closes a client that is too far behind.
TW_API tw_status tw_world_broadcast(tw_world* world, tw_lane lane, const tw_type* type,
                                    const void* data, size_t size);

typedef void (*tw_message_fn)(void* user, tw_world* world, tw_peer from, const void* data,
                              size_t size);
/// It replaces the lane's handler. Without one, messages wait and hold back their sender. A message
/// that is not of `type` closes its connection.
TW_API tw_status tw_world_on_message(tw_world* world, tw_lane lane, const tw_type* type,
                                     tw_message_fn handler, void* user);

// NOLINTEND(readability-identifier-naming)
