#pragma once

#include <absl/functional/any_invocable.h>

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/shard/answer.h"
#include "tickwire/world/world.h"

namespace tickwire {

class Rooms;

/// The room that `Server::start` makes, and that a client enters unless another is named.
inline constexpr std::string_view kMainRoom = "main";

struct RoomOptions {
  /// Zero is the server's.
  int tick_rate = 0;
  /// Any client may ask for it by name. Otherwise only the admission hook or a move lets one in.
  bool listed = false;
  /// Told to each client that enters, such as the level to load. At most 4,096 bytes.
  std::string details;
  std::size_t max_clients = SIZE_MAX;

  /// A client is sent nothing, and does not join, until it calls `Client::loaded`.
  bool wait_for_load = false;
  /// A client that takes longer to enter, or to leave for another room, is disconnected.
  Duration entry_timeout = std::chrono::seconds(60);

  /// False stops the frames of a room with no clients. Its timers and calls still run.
  bool tick_when_empty = false;
  /// It closes once it has had no clients for this long.
  Duration empty_timeout = kForever;

  /// Fan-out: so many other shards hold its connections, and do all the work of sending.
  int senders = 0;
  /// Where its game runs. Empty is the least loaded shard.
  std::optional<int> shard;
};

struct RoomInfo {
  std::string name;
  RoomOptions options;
  int shard = 0;
  /// Those on their way in count too.
  std::size_t clients = 0;
  std::int64_t ticks = 0;
  /// Times that a frame, or a room's tasks between two frames, took longer than a tick.
  std::int64_t overruns = 0;
  Duration frame_time{};
};

/// A world on a server. Like any world it belongs to one thread, which is its shard's.
class Room : public World {
 public:
  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual Rooms& rooms() const = 0;

  /// Sends a client to another room, on the same connection. It leaves this one after the frame,
  /// with `CloseCode::moved`, and gets all that it was sent reliably until then. It joins the other
  /// as a new `Peer`, with the same user and data, and with `luggage`. On failure the client stays.
  virtual absl::Status move(Peer peer, std::string_view room, std::any luggage = {}) = 0;

  /// After the next frame, disconnects the clients that are not moving, who read `text`. The room
  /// ends when its leave hooks have. Its name is free at once.
  virtual void close(std::string text = "the room has closed") = 0;

 protected:
  using World::World;
};

/// What a server runs in a room: a coroutine, or a plain function that sets up callbacks. It takes
/// a `Room&` or a `World&`. Either is kept alive, and the room goes on after it returns.
class Game {
 public:
  template <std::invocable<Room&> Function>
  Game(Function function) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_void_v<std::invoke_result_t<Function&, Room&>>) {
      begin_ = std::move(function);
    } else {
      begin_ = [run = std::move(function)](Room& room) mutable { room.start(run(room)); };
    }
  }

  void begin(Room& room) { begin_(room); }

 private:
  absl::AnyInvocable<void(Room&)> begin_;
};

/// What a room is made from.
struct RoomPlan {
  Game game;
  RoomOptions options;
};

namespace detail {

template <typename T>
struct Awaited {
  using Type = T;
};
template <typename T>
struct Awaited<Task<T>> {
  using Type = T;
};

template <typename Function>
using RoomCallResult = typename Awaited<std::invoke_result_t<Function&, Room&>>::Type;

template <typename Result, typename Function>
Task<> fill_in_room(std::optional<Result>& slot, Function& function, Room& room) {
  using Value = RoomCallResult<Function>;
  if constexpr (std::is_same_v<Value, std::invoke_result_t<Function&, Room&>>) {
    fill(slot, [&] { return function(room); });
  } else if constexpr (Task<Value> task = function(room); std::is_void_v<Value>) {
    co_await task;
    slot.emplace();
  } else {
    Value value = co_await task;
    slot.emplace(std::move(value));
  }
  co_return;
}

}  // namespace detail

/// All the rooms of one server. Any thread may use it.
class Rooms {
 public:
  /// Those of the server whose thread this is, as in an admission hook. Throws `UsageError` on any
  /// other thread.
  static Rooms& here();

  Rooms(const Rooms&) = delete;
  Rooms& operator=(const Rooms&) = delete;
  virtual ~Rooms() = default;

  /// The name, of 1 to 128 bytes, can be used at once. The answer comes when a plain `game`
  /// function has run, and is `AlreadyExists` if the name is taken.
  virtual Answer<> create(std::string name, Game game, RoomOptions options = {}) = 0;
  /// See `Room::close`. The answer comes when the room has ended.
  virtual Answer<> close(std::string_view name, std::string text = "the room has closed") = 0;
  /// In order of name.
  [[nodiscard]] virtual std::vector<RoomInfo> list() const = 0;
  /// The server takes no new clients and is soon to end, so a room should begin no new match.
  [[nodiscard]] virtual bool draining() const = 0;

  /// Runs `function(Room&)`, which may be a coroutine, on that room's thread between two frames.
  /// One thread's calls to one room begin in order. It fails if the room closes first, or if 16,384
  /// calls wait for its shard.
  template <std::invocable<Room&> Function>
  Answer<detail::RoomCallResult<Function>> call(std::string_view name, Function function) {
    using Given = Answer<detail::RoomCallResult<Function>>;
    const auto slot = std::make_shared<std::optional<typename Given::Result>>();
    return Given(start_call(name,
                            [slot, run = std::move(function)](Room& room) mutable {
                              return detail::fill_in_room(*slot, run, room);
                            }),
                 slot);
  }

  /// `Peer::send_or_close` for the client with this user id, in any room or between two. Such
  /// messages keep their order. `NotFound` if the user is not connected.
  virtual absl::Status send_to_user(std::string_view user, LaneId lane, const Payload& message) = 0;
  /// The same for every client of every room.
  virtual absl::Status broadcast(LaneId lane, const Payload& message) = 0;

  /// For the library.
  using Call = absl::AnyInvocable<Task<>(Room&)>;

 protected:
  Rooms() = default;

  virtual std::shared_ptr<detail::Outcome> start_call(std::string_view name, Call call) = 0;
};

}  // namespace tickwire
