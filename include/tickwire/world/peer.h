#pragma once

#include <cstddef>
#include <cstdint>
#include <glm/ext/vector_float3.hpp>
#include <string>
#include <string_view>

#include "tickwire/task/await_argument.h"
#include "tickwire/task/task.h"
#include "tickwire/transport/login.h"
#include "tickwire/transport/messages.h"
#include "tickwire/transport/stats.h"
#include "tickwire/world/entity.h"
#include "tickwire/world/input.h"

namespace tickwire {

class World;

namespace detail {
class Guests;
class PeerLine;
}  // namespace detail

/// The server's handle to a client. It must not outlive its world. Once the client has left and
/// its leave hooks have ended, the handle is false and its orders do nothing. Orders take effect in
/// the tick that gives them.
///
/// As the caller of a remote call it may also be the server, with an id of zero. On a client it is
/// false and has only its id.
///
/// What a client sees is decided by the first of these that applies:
/// 1. `show` or `hide`.
/// 2. It sees what it owns.
/// 3. It does not see what is for another owner alone, or for a group that it is not in.
/// 4. It sees what has no position or is always visible, and without a viewpoint all the rest.
/// 5. It sees what is within the radius of its viewpoint.
///
/// A child is seen if its parent is, unless 1 or 3 hides it.
class Peer {
 public:
  Peer() = default;
  /// For the library.
  explicit Peer(PeerId id) : id_(id) {}

  explicit operator bool() const;
  [[nodiscard]] PeerId id() const { return id_; }

  // These five hold up to the end of `on_peer_leave`, and are empty after it.

  /// The id that the admission hook gave.
  [[nodiscard]] std::string_view user() const;
  /// The hook's game data, or null if that is no `T`.
  template <typename T>
  [[nodiscard]] T* data() const {
    return admission() == nullptr ? nullptr : std::any_cast<T>(&admission()->data);
  }
  /// What the room before gave to `Room::move`, or null if that is no `T`.
  template <typename T>
  [[nodiscard]] T* luggage() const {
    return admission() == nullptr ? nullptr : std::any_cast<T>(&admission()->luggage);
  }
  [[nodiscard]] Address address() const;
  [[nodiscard]] ConnectionStats stats() const;

  /// The entity that stands for this client, or a false handle. See `SpawnOptions::player`.
  template <typename T>
  [[nodiscard]] Ref<T> player() const {
    detail::Record* record = find_player(detail::kValueType<T>);
    return record == nullptr ? Ref<T>() : Ref<T>(*record);
  }

  /// Starts a `Task<>`, or a callable that returns one. It is cancelled when the client leaves.
  template <typename Start>
  void start(Start task) const {
    detail::check_start<Start>();
    if (Scope* tasks = scope()) tasks->spawn(std::move(task));
  }

  /// Closes the connection, and discards its unread messages. The client reads `text`.
  void kick(std::string text) const;

  /// Awaitable: waits while the lane is full, then queues raw bytes or a value that cereal can
  /// save. Messages and state are not ordered against each other.
  template <typename T>
  Task<absl::Status> send(LaneId lane, T&& message, Duration timeout = kForever) const {
    check_await_arguments<T>();
    return send_payload(lane, Payload(message), timeout);
  }
  /// Never waits. `ResourceExhausted` is back-pressure: nothing was queued.
  absl::Status try_send(LaneId lane, const Payload& message) const;
  /// Never waits, and ignores back-pressure. A client too far behind is closed as `overflow`.
  absl::Status send_or_close(LaneId lane, const Payload& message) const;

  /// The client's input for the present tick, or null before its first. Read it in `fixed_update`,
  /// which sees every tick. `T` is the schema's input type.
  template <typename T>
  [[nodiscard]] const T* input() const {
    std::byte* value = find_input(detail::kValueType<T>);
    return value == nullptr ? nullptr : &detail::value_at<T>(value);
  }
  [[nodiscard]] InputInfo input_info() const;

  /// The viewpoint follows the entity, and stays where it was if the entity goes. All that is
  /// within `radius` is held; an entity enters up to 3.5% farther out, and leaves at 4.5% to 8%.
  void look_from(EntityRef entity, float radius) const;
  void look_from(const glm::vec3& point, float radius) const;
  void look_everywhere() const;

  void show(EntityRef entity) const;
  void hide(EntityRef entity) const;
  /// Undoes `show` or `hide`.
  void reset_visibility(EntityRef entity) const;
  /// Whether the client would see the entity from near enough.
  [[nodiscard]] bool may_see(EntityRef entity) const;
  /// Whether the rules above show it to the client now: with no margin beyond the radius, and not
  /// before the join hooks have ended. Ask before a message tells of it.
  [[nodiscard]] bool sees(EntityRef entity) const;

  void join_group(GroupId group) const;
  void leave_group(GroupId group) const;

  /// Caps the state sent to this client, headers included. The link may allow less.
  void set_budget(std::size_t bytes_per_second) const;

  friend bool operator==(const Peer& a, const Peer& b) { return a.id_ == b.id_; }

 private:
  friend detail::Guests;
  friend detail::Untyped;

  Peer(detail::Guests& guests, PeerId id, std::uint32_t seat)
      : guests_(&guests), id_(id), seat_(seat) {}

  [[nodiscard]] detail::Record* find_player(const detail::ValueType& type) const;
  [[nodiscard]] Scope* scope() const;
  [[nodiscard]] std::byte* find_input(const detail::ValueType& type) const;
  [[nodiscard]] detail::PeerLine* line() const;
  [[nodiscard]] Admission* admission() const;
  Task<absl::Status> send_payload(LaneId lane, Payload&& message, Duration timeout) const;

  detail::Guests* guests_ = nullptr;
  PeerId id_{};
  std::uint32_t seat_ = 0;
};

}  // namespace tickwire
