#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tickwire/endpoint/channel.h"
#include "tickwire/endpoint/options.h"
#include "tickwire/world/room_entry.h"
#include "tickwire/world/world.h"

namespace tickwire {

using ClientOptions = ConnectOptions;

struct ClientStats {
  /// Entities held now, of all types, and entity updates applied in all.
  std::size_t entities = 0;
  std::uint64_t updates = 0;
  ConnectionStats connection;
};

/// A connection to a server, and the world of passive copies that it keeps up to date. It has no
/// thread: call `poll` once a frame, or hand the thread to `run`. Destroying it tells the server.
class Client : public World {
 public:
  /// Begins to connect, and returns at once. It fails here only for a faulty schema, option or
  /// address; how the attempt ends, or the look-up of a name, shows in `status` and `connected`.
  static absl::StatusOr<std::unique_ptr<Client>> connect(const Schema& schema,
                                                         ClientOptions options = {});

  /// The same on a socket of the caller's, such as a `Carrier`'s, and on its clock.
  static absl::StatusOr<std::unique_ptr<Client>> connect(const Schema& schema,
                                                         ClientOptions options,
                                                         std::unique_ptr<Socket> socket);

  /// One frame, without blocking: receives, runs the stages and the tasks that are ready, and
  /// sends.
  virtual void poll() = 0;

  /// Sleeps until there is something to do, `limit` at the latest, and then polls.
  virtual void poll_until(Instant limit) = 0;

  /// For a host that sleeps by itself: when to poll at the latest, on `std::chrono::steady_clock`
  /// or the given socket's clock. Call it before each sleep.
  [[nodiscard]] virtual Instant next_deadline() = 0;

  /// Readable when a datagram waits. Only wait on it. It is empty on a socket that has none, and
  /// until a server that was given by name has answered; after that it stays the same.
  [[nodiscard]] virtual std::optional<NativeHandle> descriptor() const = 0;

  /// Runs frames until `task` ends or the connection does. Returns `status()`, or the exception
  /// that ended the task.
  virtual absl::Status run(Task<> task) = 0;

  /// Awaitable: OK once the server has admitted this client, or else why it never will.
  virtual Task<absl::Status> connected() = 0;

  /// Awaitable: this client's player entity, once there is one of type `T`.
  template <typename T>
  Task<absl::StatusOr<Ref<T>>> player() {
    return await_entity<T>(Wanted::own_player);
  }

  [[nodiscard]] virtual bool is_connected() const = 0;
  /// OK until the connection fails or the server ends it, and then the reason.
  [[nodiscard]] virtual absl::Status status() const = 0;

  /// Leaves. Further polls give queued reliable messages up to 2 s to arrive, and then tell the
  /// server. `channel().close()` does the same, and can be awaited.
  virtual void close() = 0;

  /// The connection, for messages to and from the server's game, and for the reason of a close.
  [[nodiscard]] virtual const Channel& channel() const = 0;

  /// Calls `callback(T)` in `early_update` for each message of a lane, in place of
  /// `Channel::receive`. `T` is `Bytes` for raw ones. One that is no `T` closes the connection.
  template <typename T = Bytes, typename Callback>
  void on_message(LaneId lane, Callback callback) {
    set_handler(lane, detail::MessageHandlers<>::wrap<T>(std::move(callback)));
  }

  /// Changes the simulated link. It fails unless the options gave one, if only `Link{}`.
  virtual absl::Status set_link(const Link& link) = 0;

  /// Gives the input of the next tick, or in `fixed_update` of this one, and of each after it until
  /// the next call. A `Press` counts for one tick. `T` is the schema's input type.
  template <typename T>
  absl::Status send_input(const T& input) {
    return set_input(detail::kValueType<T>, detail::bytes_of(input));
  }

  /// The room that it is in. The name is empty until the server has admitted this client.
  [[nodiscard]] virtual const RoomEntry& room() const = 0;
  /// Calls `callback` for the first room and for each that the server moves this client to, before
  /// any entity of that room. The old room's entities have left, and its input is forgotten.
  virtual void on_room(std::function<void(const RoomEntry&)> callback) = 0;
  /// Tells a room with `wait_for_load` to begin. It does nothing otherwise, or a second time.
  virtual void loaded() = 0;

  /// Zero until the server has admitted this client. It is a new one in each room.
  [[nodiscard]] virtual PeerId peer_id() const = 0;
  /// The server's tick of the newest state applied.
  [[nodiscard]] virtual Tick server_tick() const = 0;
  /// Whether the server's budget held back some change at that tick. If not, an entity that did not
  /// come is at rest, or between two of its sends.
  [[nodiscard]] virtual bool thinned() const = 0;
  [[nodiscard]] virtual ClientStats stats() const = 0;

 protected:
  friend detail::Untyped;
  using World::World;

  virtual absl::Status set_input(const detail::ValueType& type, const std::byte* value) = 0;
  virtual void set_handler(LaneId lane, detail::MessageHandlers<>::Handler handler) = 0;
};

}  // namespace tickwire
