#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "tickwire/frame/frame_loop.h"
#include "tickwire/world/changes.h"
#include "tickwire/world/handlers.h"
#include "tickwire/world/spawn_options.h"

namespace tickwire {

inline constexpr int kMaxTickRate = 1000;

/// Which fields `World::invalidate_all` applies to.
enum class Invalidate : std::uint8_t { manual_fields, all_fields };

/// Entities, the frame loop that changes them, and the tasks that run on it. A server's world is
/// the authority; a client's holds passive copies of what that client may see.
///
/// A world belongs to one thread. An exception in a callback or a task is reported, and fails only
/// that call or task. Calls that are for the authority throw `UsageError` on a client.
class World {
 public:
  /// For the library, which makes worlds in `Server`, `Client` and `LocalWorld`.
  explicit World(std::unique_ptr<detail::Core> core);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World();

  // Entities

  /// Authority only. Who may see the entity holds from its first tick.
  template <typename T>
  Ref<T> spawn(T value, const SpawnOptions& options = {}) {
    detail::Record& record = create(detail::kValueType<T>, options);
    const Ref<T> entity(record);
    *entity.edit() = std::move(value);
    return entity;
  }

  /// Authority only. Does nothing if the entity has gone already.
  void despawn(EntityRef entity);

  /// A false handle if no such entity of type `T` is here.
  template <typename T>
  [[nodiscard]] Ref<T> find(EntityId id) const {
    detail::Record* record = find(detail::kValueType<T>, id);
    return record == nullptr ? Ref<T>() : Ref<T>(*record);
  }

  template <typename T>
  [[nodiscard]] Ref<T> find(Reference<T> reference) const {
    return find<T>(reference.id);
  }

  /// Of any type.
  [[nodiscard]] EntityRef find(EntityId id) const;

  /// Any entity of type `T`, or a false handle: for a type that has only one, such as a score.
  template <typename T>
  [[nodiscard]] Ref<T> find_any() const {
    detail::Record* record = find_any(detail::kValueType<T>);
    return record == nullptr ? Ref<T>() : Ref<T>(*record);
  }

  /// A peer's player entity, or a false handle if none of type `T` is here.
  template <typename T>
  [[nodiscard]] Ref<T> find_player(PeerId peer) const {
    return find<T>(player_of(peer));
  }

  /// On a client, its own.
  template <typename T>
  [[nodiscard]] Ref<T> own_player() const {
    return find_player<T>(own_peer());
  }

  template <typename T>
  [[nodiscard]] std::size_t count() const {
    return count(detail::kValueType<T>);
  }

  /// Calls `visit(Ref<T>)` for each entity. It may spawn and despawn; a new one may be left out.
  template <typename T, typename Visit>
  void each(Visit visit) const {
    static_assert(std::invocable<Visit&, Ref<T>>, "The visitor of each<T> takes (Ref<T>).");
    each(detail::kValueType<T>, [&](detail::Record& record) { visit(Ref<T>(record)); });
  }

  /// Visits the entities that this side has spawned or been given write access to, and has not yet
  /// committed, at no cost for the others. `visit` may write, spawn and despawn.
  void each_written(absl::FunctionRef<void(EntityRef)> visit) const;

  /// Whether the entity is in this world, and its leave callbacks have not begun.
  [[nodiscard]] bool holds(EntityRef entity) const;

  /// Awaitable: `find_any`, once there is one. Fails if a client's connection ends
  /// first.
  template <typename T>
  Task<absl::StatusOr<Ref<T>>> first() {
    return await_entity<T>(Wanted::any);
  }

  /// On a client, when an entity comes into sight, after its datagram is applied whole. On the
  /// authority, in the `initialization` stage after its spawn.
  template <typename T, typename Callback>
  void on_enter(Callback callback) {
    listen<T>(Event::enter, std::move(callback));
  }

  /// When an entity is despawned or goes out of sight. It can still be read.
  template <typename T, typename Callback>
  void on_leave(Callback callback) {
    listen<T>(Event::leave, std::move(callback));
  }

  /// As `on_leave`, for entities of every type.
  void on_any_leave(std::function<void(EntityRef)> callback);

  /// On a client, for each value decoded, the first included. `Ref::tick` tells its tick. A value
  /// is sent until it is acked, so it may come more than once.
  template <typename T, typename Callback>
  void on_update(Callback callback) {
    listen<T>(Event::update, std::move(callback));
  }

  // Variables

  /// Calls `callback(Ref<T>, const Member& was, const Member& now)` in `early_update` when a change
  /// of the member arrives from its active side. An entity's first values are no change. `member`
  /// points to one, or comes from `nested`. Name `T` only for a member that it inherits.
  template <typename T = void, typename Member, typename Callback>
  void on_change(Member member, Callback callback) {
    using Entity = detail::WatchedType<T, Member>;
    using Value = std::invoke_result_t<Member, const Entity&>;
    static_assert(std::invocable<Callback&, const Ref<Entity>&, Value, Value>,
                  "The callback of on_change takes (Ref<T>, was, now).");
    watch(detail::kValueType<Entity>, reach_of<Entity>(member),
          [member, call = std::move(callback)](detail::Record& record,
                                               const std::byte* before) mutable {
            const Ref<Entity> entity(record);
            call(entity, std::invoke(member, detail::value_at<Entity>(before)),
                 std::invoke(member, *entity));
          });
  }

  /// The same for a vector, a set or a map: `callback(Ref<T>, const ItemChange<Items>&)` for each
  /// item that was added, removed or altered.
  template <typename T = void, typename Member, typename Callback>
  void on_items(Member member, Callback callback) {
    using Entity = detail::WatchedType<T, Member>;
    using Value = std::remove_cvref_t<std::invoke_result_t<Member, const Entity&>>;
    if constexpr (detail::Keyed<Value> || detail::Sequence<Value>) {
      static_assert(std::invocable<Callback&, Ref<Entity>&, ItemChange<Value>>,
                    "The callback of on_items takes (Ref<T>, const ItemChange<Items>&).");
    }
    watch_items(detail::kValueType<Entity>, reach_of<Entity>(member),
                detail::item_callback<Entity, Member>(std::move(callback)));
  }

  /// Keeps `variable` and a value of the caller's equal, at `early_update` and `post_late_update`,
  /// until the binding or the entity ends. The network's value wins at the start, if both have
  /// changed, and where the field is passive.
  template <typename T, std::invocable Get, std::invocable<const T&> Set>
  [[nodiscard]] Binding bind(Var<T> variable, Get get, Set set) {
    return add_binding(detail::Bound<T, Get, Set>{variable, std::move(get), std::move(set)});
  }

  /// `Var::invalidate` for those fields of every entity that this side writes.
  void invalidate_all(Invalidate which = Invalidate::manual_fields);

  /// Has each tick look through entities that this side writes for a change that was made through
  /// a kept pointer and never marked, report it and send it. It is on in a debug build.
  void audit_writes(bool on);

  // Ownership

  /// Authority only. `hook(Ref<T> entity, Peer owner, T& proposed)` sees each write of an owner
  /// before it applies. It returns whether to accept it, and may correct `proposed` first. There,
  /// strings and collections that the owner does not write are left at their defaults.
  template <typename T, typename Hook>
  void check(Hook hook) {
    static_assert(
        std::is_invocable_r_v<bool, Hook&, Ref<T>, Peer&, T&>,
        "The hook of check<T> takes (Ref<T>, Peer owner, T& proposed), and gives a bool.");
    set_check(detail::kValueType<T>,
              [call = std::move(hook)](detail::Record& record, Peer owner,
                                       std::byte* proposed) mutable -> bool {
                return call(Ref<T>(record), owner, detail::value_at<T>(proposed));
              });
  }

  /// Authority only. `hook(Ref<T>, Peer)` grants a request by calling `set_owner`. Without a hook,
  /// every request is denied.
  template <typename T, std::invocable<Ref<T>, Peer> Hook>
  void on_ownership_request(Hook hook) {
    set_request_hook(detail::kValueType<T>,
                     [call = std::move(hook)](detail::Record& record, Peer peer) mutable {
                       call(Ref<T>(record), peer);
                     });
  }

  /// On either side, when an entity's owner or its active side has changed. `was` is the earlier
  /// owner.
  void on_any_transfer(std::function<void(EntityRef, PeerId was)> callback);
  template <typename T, std::invocable<Ref<T>, PeerId> Callback>
  void on_transfer(Callback callback) {
    on_any_transfer([this, call = std::move(callback)](EntityRef entity, PeerId was) mutable {
      if (const Ref<T> typed = find<T>(entity.id())) call(typed, was);
    });
  }

  /// On an owner's client, when the server has refused, corrected or overwritten what it wrote. The
  /// entity then has the server's values.
  void on_any_overrule(std::function<void(EntityRef)> callback);

  // Remote calls

  /// Has `handler(Ref<Target>, Peer caller, Message)` run the calls of this type that reach this
  /// side, in `early_update` or inside a call made here. With no `Target`, leave out the first. It
  /// returns the `Reply`, nothing, an `absl::Status` or `absl::StatusOr`, or a `Task` of any of
  /// them.
  template <typename Message, typename Handler>
  void handle(Handler handler) {
    detail::check_handler<Message, Handler, Message&&>();
    set_call_handler(detail::kValueType<Message>,
                     detail::HandlerOf<Message, Handler>{std::move(handler)});
  }

  /// Authority only. Before a client's call goes on to other clients, `hook` gets a handler's
  /// arguments, with a `Message&` that it may change. It returns whether the call may go.
  template <typename Message, typename Hook>
  void on_relay(Hook hook) {
    detail::check_handler<Message, Hook, Message&>();
    set_relay_hook(detail::kValueType<Message>,
                   [call = std::move(hook)](const detail::Invocation& invocation) mutable -> bool {
                     return detail::Arguments<Message>(invocation).lend(call);
                   });
  }

  /// As `Ref::call` and `Ref::tell`, for a call with no `Target`.
  template <typename Message>
  auto call(Message&& message, const CallTo& to = {}) {
    check_await_arguments<Message>();
    return detail::result_of<Message>(detail::begin_call(*core_, outgoing(message, to)));
  }
  template <typename Message>
  absl::Status tell(const Message& message, const CallTo& to = {}) {
    return detail::tell(*core_, outgoing(message, to));
  }

  /// Authority only.
  void set_call_limits(const CallLimits& limits);
  [[nodiscard]] CallStats call_stats() const;

  // Clients, on the authority

  /// `hook(Peer)` runs in `early_update`, and may return a `Task<>`. The client is sent no state,
  /// and its calls and messages wait, until the hooks have ended. If one throws, or they take over
  /// 30 s, it is kicked. They wait for the leave hooks of the same user's earlier connection.
  template <typename Hook>
  void on_peer_join(Hook hook) {
    add_peer_hook(PeerEvent::join, detail::peer_hook(std::move(hook)));
  }

  /// `hook(Peer)` or `hook(Peer, const CloseReason&)` runs once for each peer that joined, however
  /// it leaves, and may return a `Task<>`. The peer's entities stay until the hooks have ended.
  template <typename Hook>
  void on_peer_leave(Hook hook) {
    add_peer_hook(PeerEvent::leave, detail::peer_hook(std::move(hook)));
  }

  /// A false handle if no such client is here.
  [[nodiscard]] Peer find_peer(PeerId id) const;

  /// Calls `callback(Peer, T)` for each message of a lane: in `early_update`, or on arrival if the
  /// server's `latency` says so. `T` is `Bytes` for raw ones, and a client that sends no `T` is
  /// closed. A lane has one handler. Without one its messages wait, and hold back their sender.
  template <typename T = Bytes, typename Callback>
  void on_peer_message(LaneId lane, Callback callback) {
    set_peer_handler(lane, detail::MessageHandlers<Peer>::wrap<T>(std::move(callback)));
  }

  /// `Peer::send_or_close` for every peer. It fails only for a message that nobody can be sent.
  absl::Status broadcast(LaneId lane, const Payload& message);

  /// In the order that they joined. The span is valid until the next `early_update`.
  [[nodiscard]] std::span<const Peer> peers() const;

  // Time, tasks and modules

  [[nodiscard]] Tick tick() const { return frames().tick(); }
  [[nodiscard]] Duration tick_period() const { return frames().tick_period(); }

  [[nodiscard]] NetworkTiming timing() const;

  /// On a client in `fixed_update`: this tick's input as the server will read it, or nothing before
  /// the first. Once it has been read, `Client::send_input` is for the next tick.
  template <typename T>
  [[nodiscard]] std::optional<T> own_input() const {
    T input{};
    if (!load_own_input(detail::kValueType<T>, reinterpret_cast<std::byte*>(&input))) return {};
    return input;
  }

  /// Awaitable: resumes inside the next run of `stage`.
  Signal::Wait next(Stage stage) { return frames().next(stage); }
  void on(Stage stage, std::function<void()> callback) { frames().on(stage, std::move(callback)); }

  /// Awaitable.
  [[nodiscard]] Scheduler::Sleep sleep_for(Duration span) const {
    return scheduler().sleep_for(span);
  }

  /// Starts a `Task<>`, or a callable that returns one. It is cancelled when the world ends.
  template <typename Start>
  void start(Start task) {
    detail::check_start<Start>();
    scope().spawn(std::move(task));
  }

  /// Makes `M(world, options)`, a `Module` that the world then owns and runs.
  template <std::derived_from<Module> M>
  M& add(const typename M::Options& options = {}) {
    auto module = std::make_unique<M>(*this, options);
    M& added = *module;
    adopt(std::move(module));
    return added;
  }

  [[nodiscard]] bool is_authority() const;
  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] FrameLoop& frames() const;
  [[nodiscard]] Scheduler& scheduler() const { return frames().scheduler(); }

  /// For the library.
  enum class Event : std::uint8_t { enter, update, leave };
  [[nodiscard]] detail::Core& core() const { return *core_; }

 protected:
  /// Cancels the tasks and ends the modules, while a derived class is still whole.
  void wind_down();

  enum class Wanted : std::uint8_t { any, own_player };

  template <typename T>
  Task<absl::StatusOr<Ref<T>>> await_entity(Wanted wanted) {
    Task<absl::StatusOr<detail::Record*>> search = first(detail::kValueType<T>, wanted);
    const absl::StatusOr<detail::Record*> found = co_await search;
    if (!found.ok()) co_return found.status();
    co_return Ref<T>(**found);
  }

 private:
  friend detail::Untyped;

  using ValueType = detail::ValueType;
  enum class PeerEvent : std::uint8_t { join, leave };

  template <typename Message>
  static detail::Outgoing outgoing(const Message& message, const CallTo& to) {
    static_assert(!detail::Targeted<Message>, "This call has a Target: make it on that entity.");
    return {detail::kValueType<Message>, detail::bytes_of(message), to};
  }

  template <typename T, typename Member>
  [[nodiscard]] detail::Reach reach_of(const Member& member) const {
    const std::byte* sample = default_of(detail::kValueType<T>);
    const auto& value = std::invoke(member, detail::value_at<T>(sample));
    const auto offset = static_cast<std::size_t>(detail::bytes_of(value) - sample);
    return {detail::Record::value_offset(alignof(T)) + offset, sizeof value};
  }

  template <typename T, typename Callback>
  void listen(Event event, Callback callback) {
    static_assert(std::invocable<Callback&, Ref<T>>, "This callback takes (Ref<T>).");
    listen(detail::kValueType<T>, event,
           [call = std::move(callback)](detail::Record& record) mutable { call(Ref<T>(record)); });
  }

  detail::Record& create(const ValueType& type, const SpawnOptions& options);
  [[nodiscard]] detail::Record* find(const ValueType& type, EntityId id) const;
  [[nodiscard]] detail::Record* find_any(const ValueType& type) const;
  [[nodiscard]] std::size_t count(const ValueType& type) const;
  void each(const ValueType& type, absl::FunctionRef<void(detail::Record&)> visit) const;
  Task<absl::StatusOr<detail::Record*>> first(const ValueType& type, Wanted wanted);
  [[nodiscard]] PeerId own_peer() const;
  [[nodiscard]] EntityId player_of(PeerId peer) const;
  [[nodiscard]] const std::byte* default_of(const ValueType& type) const;
  void watch(const ValueType& type, detail::Reach member, detail::ChangeCallback callback);
  void watch_items(const ValueType& type, detail::Reach member, detail::ItemCallback callback);
  bool load_own_input(const ValueType& type, std::byte* value) const;
  Binding add_binding(std::function<bool()> sync);
  void set_check(const ValueType& type, detail::CheckHook hook);
  void set_request_hook(const ValueType& type, detail::RequestHook hook);
  void set_call_handler(const ValueType& type, detail::CallHandler handler);
  void set_relay_hook(const ValueType& type, detail::RelayHook hook);
  void add_peer_hook(PeerEvent event, detail::PeerHook hook);
  void listen(const ValueType& type, Event event, std::function<void(detail::Record&)> callback);
  void set_peer_handler(LaneId lane, detail::MessageHandlers<Peer>::Handler handler);
  void adopt(std::unique_ptr<Module> module);
  Scope& scope();

  std::unique_ptr<detail::Core> core_;
};

/// An authoritative world with no network, stepped by hand in virtual time: for tests, tools and
/// replays. The constructor throws `UsageError` for a faulty schema or tick rate.
class LocalWorld : public World {
 public:
  explicit LocalWorld(const Schema& schema, int tick_rate = 60,
                      Reporter reporter = report_to_stderr);

  /// Runs a frame for each tick. An error means that a module failed.
  absl::Status step(int ticks = 1);
};

}  // namespace tickwire
