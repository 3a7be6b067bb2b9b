#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tickwire/base/ids.h"
#include "tickwire/base/time.h"
#include "tickwire/schema/schema.h"
#include "tickwire/task/scope.h"
#include "tickwire/world/call.h"
#include "tickwire/world/item_write.h"
#include "tickwire/world/record.h"

namespace tickwire {

/// A mistake in game code, such as using a stale handle or writing to a passive copy. It fails the
/// task or the callback that made it, and nothing else.
class UsageError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

class Peer;
class World;

/// Which side writes an entity's fields, apart from those that name their own writer.
enum class ActiveSide : std::uint8_t { server, owner };

namespace detail {

[[noreturn]] void throw_stale(EntityId id);

template <typename Start>
consteval void check_start() {
  static_assert(std::is_same_v<Start, Task<>> || std::is_invocable_r_v<Task<>, Start&>,
                "start takes a Task<>, or a lambda such as [&]() -> Task<> { co_await ...; }.");
}

/// Throws `UsageError` unless this client writes the member, or with none given, any field.
void write_copy(Record& record, Reach member);
bool is_active(const Record& record);
bool is_active(const Record& record, Reach member);
void invalidate(Record& record, Reach member);
Task<absl::Status> await_change(Record& record, Reach member);

}  // namespace detail

/// A handle to an entity of any type. It is cheap to copy, and must not outlive its world.
/// Once the entity has gone the handle is false, and any other use throws `UsageError`.
class EntityRef {
 public:
  EntityRef() = default;
  explicit EntityRef(detail::Record& record) : record_(&record), id_(record.id) {}

  explicit operator bool() const { return record_ != nullptr && record_->id == id_; }

  /// Still valid after the entity has gone.
  [[nodiscard]] EntityId id() const { return id_; }

  /// Whether this side is the entity's active side. See `Var::is_active` for a single field.
  [[nodiscard]] bool is_active() const {
    const detail::Record& own = record();
    return own.annexed ? detail::is_active(own) : own.state != State::passive;
  }

  /// Zero if it has none.
  [[nodiscard]] PeerId owner() const;
  /// On a client, whether it owns the entity. On the server, whether no client does.
  [[nodiscard]] bool is_owner() const;

  /// Authority only. From this call on, what an earlier owner wrote is dropped. An owner sees the
  /// entity from any distance. Throws `UsageError` for a peer that has left.
  void set_owner(const Peer& owner, ActiveSide active_side = ActiveSide::server) const;
  /// `set_owner`, and the entity then stands for that peer, as if spawned as its player.
  void set_player(const Peer& owner, ActiveSide active_side = ActiveSide::server) const;
  /// Authority only. The entity has no owner, and the server writes all of it.
  void revoke_owner() const;
  /// Awaitable, on a client: OK once it owns the entity. See `World::on_ownership_request`.
  [[nodiscard]] Task<absl::Status> request_ownership(const CallTo& to = {}) const;

  /// False if it has none. A client holds a child only while it holds the parent. If a reliable
  /// call is overtaken by a new parent that the client lacks, its target enters alone for that
  /// call.
  [[nodiscard]] EntityRef parent() const;
  /// In no set order.
  [[nodiscard]] std::vector<EntityRef> children() const;
  /// Authority only. The entity is then seen with `parent`, at whatever distance it is itself, and
  /// is despawned with it. An empty handle detaches it. No pose is changed.
  void set_parent(EntityRef parent) const;

  /// Starts a `Task<>`, or a callable that returns one. It is cancelled when the entity goes.
  template <typename Start>
  void start(Start task) const {
    detail::check_start<Start>();
    scope().spawn(std::move(task));
  }

  /// On a client, the server's tick of the value held. On the server, the tick of its last commit.
  [[nodiscard]] Tick tick() const { return record().tick; }

  /// Replaces, for this entity, what its type declares.
  void set_send_options(const SendOptions& options) const;

  friend bool operator==(const EntityRef& a, const EntityRef& b) { return a.id_ == b.id_; }

  /// For the library.
  [[nodiscard]] detail::Record& record() const {
    if (!*this) [[unlikely]]
      detail::throw_stale(id_);
    return *record_;
  }

 protected:
  using State = detail::Record::State;

  /// Queues the entity for the next commit.
  detail::Record& touch(State wanted, detail::Reach member = {}) const {  // NOLINT(*-nodiscard)
    detail::Record& touched = record();
    if (touched.state >= wanted) return touched;
    if (touched.state < State::clean) [[unlikely]] {
      detail::write_copy(touched, member);
      return touched;
    }
    if (touched.state == State::clean) *touched.queue->end++ = &touched;
    touched.state = wanted;
    return touched;
  }

 private:
  template <typename T>
  friend class Var;
  friend detail::Untyped;

  [[nodiscard]] Scope& scope() const;

  detail::Record* record_ = nullptr;
  EntityId id_{};
};

/// A handle to one member of an entity, used like its value. A write to a field that this client
/// does not write throws `UsageError`. The server may write any: it then overrules the owner.
template <typename T>
class Var {
 public:
  /// Write access. Each use marks the member again, so a guard may be kept across ticks.
  class Edit {
   public:
    explicit Edit(const Var& member) : member_(member) {}

    T* operator->() const { return &member_.write(); }
    T& operator*() const { return member_.write(); }

   private:
    Var member_;
  };

  Var() = default;
  Var(EntityRef entity, std::size_t offset) : entity_(entity), offset_(offset) {}

  [[nodiscard]] const T& get() const { return detail::value_at<T>(entity_.record().at(offset_)); }
  operator const T&() const { return get(); }  // NOLINT(google-explicit-constructor)
  const T* operator->() const { return &get(); }

  void set(const T& value) const { write() = value; }
  [[nodiscard]] Edit edit() const { return Edit(*this); }

  // NOLINTBEGIN(misc-unconventional-assign-operator): they assign to the member, not the handle.
  const Var& operator=(const T& value) const { return write() = value, *this; }
  const Var& operator=(T&& value) const { return write() = std::move(value), *this; }
  // NOLINTEND(misc-unconventional-assign-operator)
  const Var& operator+=(const T& value) const { return write() += value, *this; }
  const Var& operator-=(const T& value) const { return write() -= value, *this; }
  const Var& operator*=(const auto& factor) const { return write() *= factor, *this; }
  const Var& operator/=(const auto& divisor) const { return write() /= divisor, *this; }
  const Var& operator%=(const T& divisor) const { return write() %= divisor, *this; }
  const Var& operator<<=(int places) const { return write() <<= places, *this; }
  const Var& operator>>=(int places) const { return write() >>= places, *this; }
  const Var& operator|=(const T& bits) const { return write() |= bits, *this; }
  const Var& operator&=(const T& bits) const { return write() &= bits, *this; }
  const Var& operator^=(const T& bits) const { return write() ^= bits, *this; }
  const Var& operator++() const { return ++write(), *this; }
  const Var& operator--() const { return --write(), *this; }
  auto operator++(int) const { return write()++; }
  auto operator--(int) const { return write()--; }

  // A number compares by conversion. The operators of a class are often templates, which do not.
  template <typename Other>
    requires std::is_class_v<T>
  bool operator==(const Other& other) const {
    return get() == other;
  }
  template <typename Other>
    requires std::is_class_v<T>
  auto operator<=>(const Other& other) const {
    return get() <=> other;
  }

  Var(const Var&) = default;
  /// It could mean either rebinding or copying the value: write `a = b.get()`, or make a new
  /// handle.
  Var& operator=(const Var&) = delete;

  // These write one item of a collection, which the next commit then need not compare. An index
  // past the end throws `UsageError`.

  /// Replaces the item at an index, or gives a map's key a value, whether or not it had one.
  template <typename Items = T>
    requires detail::Sequence<Items> || detail::Mapped<Items>
  void set_item(detail::KeyOf<Items> key, detail::ItemOf<Items> item) const {
    item_write().set(std::move(key), item);
  }
  template <detail::Sequence Items = T>
  void push_back(detail::ItemOf<Items> item) const {
    item_write().insert(get().size(), item);
  }
  template <detail::Sequence Items = T>
  void insert(std::size_t index, detail::ItemOf<Items> item) const {
    item_write().insert(index, item);
  }
  /// False if the set had it already.
  template <detail::Keyed Items = T>
    requires(!detail::Mapped<Items>)
  bool insert(detail::KeyOf<Items> item) const {  // NOLINT(*-nodiscard)
    return item_write().insert(item);
  }
  /// By index or by key. False if no item has the key.
  template <typename Items = T>
    requires detail::Sequence<Items> || detail::Keyed<Items>
  bool erase(const detail::KeyOf<Items>& key) const {  // NOLINT(*-nodiscard)
    return item_write().erase(key);
  }

  /// A member of this member.
  template <typename Member, typename Owner>
  [[nodiscard]] Var<Member> var(Member Owner::* member) const {
    return {entity(), offset_ + detail::offset_in(get(), member)};
  }

  /// Whether this side writes the member.
  [[nodiscard]] bool is_active() const { return detail::is_active(entity_.record(), reach()); }

  /// Has the member go with its entity's next send, and fire change callbacks there, even if its
  /// value is the same. Only this releases a `manual` field.
  void invalidate() const { detail::invalidate(touch(), reach()); }

  /// Awaitable: OK when a change next arrives from the active side, or an error if the entity goes.
  [[nodiscard]] Task<absl::Status> changed() const {
    return detail::await_change(entity_.record(), reach());
  }

  [[nodiscard]] EntityRef entity() const { return entity_; }

 private:
  [[nodiscard]] detail::Reach reach() const { return {offset_, sizeof(T)}; }
  [[nodiscard]] detail::Record& touch() const {
    constexpr auto kDeep = detail::Record::State::deep;
    return entity_.touch(detail::Numeric<T> ? entity_.record().queue->depths[offset_] : kDeep,
                         reach());
  }
  [[nodiscard]] T& write() const { return detail::value_at<T>(touch().at(offset_)); }
  [[nodiscard]] detail::ItemWrite<T> item_write() const {
    detail::Record& record = entity_.record();
    return {record, offset_, detail::value_at<T>(record.at(offset_))};
  }

  EntityRef entity_;
  std::size_t offset_ = 0;
};

/// A handle to an entity of type `T`. Reading goes through `->`, and writing through `edit` or
/// `var`.
template <typename T>
class Ref : public EntityRef {
 public:
  /// Write access. Each use queues the entity again, so a guard may be kept across ticks.
  class Edit {
   public:
    explicit Edit(Ref entity) : entity_(entity) {}

    T* operator->() const { return &**this; }
    T& operator*() const { return detail::value_at<T>(entity_.touch(State::deep).at(kOffset)); }

   private:
    Ref entity_;
  };

  Ref() = default;
  explicit Ref(detail::Record& record) : EntityRef(record) {}

  const T& operator*() const { return detail::value_at<T>(record().at(kOffset)); }
  const T* operator->() const { return &**this; }

  /// A plain reference or pointer taken from the guard is good until the tick ends.
  [[nodiscard]] Edit edit() const { return Edit(*this); }

  template <typename Member, typename Owner>
  [[nodiscard]] Var<Member> var(Member Owner::* member) const {
    return {*this, kOffset + detail::offset_in(**this, member)};
  }

  /// Makes a remote call now. Awaiting the result gives the reply, or why there is none: an
  /// `absl::StatusOr<Reply>`, or an `absl::Status` for a call that has no `Reply`.
  template <typename Message>
  auto call(Message&& message, const CallTo& to = {}) const {
    check_await_arguments<Message>();
    return detail::result_of<Message>(detail::begin_call(*this, outgoing(message, to)));
  }

  /// Makes a remote call that nobody waits for. The error is one that is known at once.
  template <typename Message>
  absl::Status tell(const Message& message, const CallTo& to = {}) const {
    return detail::tell(*this, outgoing(message, to));
  }

 private:
  static constexpr std::size_t kOffset = detail::Record::value_offset(alignof(T));

  template <typename Message>
  static detail::Outgoing outgoing(const Message& message, const CallTo& to) {
    static_assert(std::is_same_v<typename Message::Target, T>, "This call has another Target.");
    return {detail::kValueType<Message>, detail::bytes_of(message), to};
  }
};

/// Names an entity in a field or a call. `World::find` gives a handle to it, which is false while
/// the entity is unseen or once it has gone.
template <typename T>
struct Reference {
  EntityId id{};

  Reference() = default;
  Reference(const Ref<T>& entity) : id(entity.id()) {}  // NOLINT(google-explicit-constructor)

  template <typename Archive>
  void serialize(Archive& ar) {
    if constexpr (std::is_same_v<Archive, BitOutputArchive>) {
      if (ar.named != nullptr) ar.named->push_back(id);
      ar.bits().write_varint(static_cast<std::uint64_t>(id));
    } else if constexpr (std::is_same_v<Archive, BitInputArchive>) {
      id = EntityId{ar.bits().read_varint()};
    } else {
      ar(CEREAL_NVP(id));
    }
  }

  friend auto operator<=>(const Reference&, const Reference&) = default;
};

}  // namespace tickwire
