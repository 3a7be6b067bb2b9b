#pragma once

// What `World::on_change`, `on_items` and `bind` are made of.

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>

#include "tickwire/world/entity.h"

namespace tickwire {

namespace detail {

template <typename Entity, typename Follow>
struct Nested : Follow {};

template <typename Member, typename Entity>
Entity* holder_of(Member Entity::* member);
template <typename Entity, typename Follow>
Entity* holder_of(Nested<Entity, Follow> member);

/// The entity type that a member is watched in: `T` if that is given.
template <typename T, typename Member>
using WatchedType =
    std::conditional_t<std::is_void_v<T>,
                       std::remove_pointer_t<decltype(detail::holder_of(std::declval<Member>()))>,
                       T>;

}  // namespace detail

/// One change to a collection. Made in order to a copy of the old value, they give the new one.
template <typename Items>
struct ItemChange {
  ItemEvent event;
  /// A vector's index, a map's key, or a set's item.
  const detail::KeyOf<Items>& key;
  /// Null for an item that was added, and for one that was removed. Like the key, they are copies
  /// that last until the callback returns.
  const detail::ItemOf<Items>* was;
  const detail::ItemOf<Items>* now;
};

/// Names a member of a nested object for `World::on_change` and `on_items`, from the entity
/// inwards: `nested(&Ship::engine, &Engine::heat)`.
template <typename Outer, typename Entity, typename... Inner>
auto nested(Outer Entity::* outer, Inner... inner) {
  const auto follow = [=](const Entity& entity) -> const auto& {
    return ((entity.*outer).*....*inner);
  };
  return detail::Nested<Entity, decltype(follow)>{follow};
}

/// Keeps a `World::bind` going for as long as it lives. It may outlive its world.
class Binding {
 public:
  Binding() = default;
  explicit Binding(std::shared_ptr<std::function<bool()>> sync) : sync_(std::move(sync)) {}

 private:
  std::shared_ptr<std::function<bool()>> sync_;
};

namespace detail {

/// `before` is an entity value in which the watched member is as it was.
using ChangeCallback = std::function<void(Record&, const std::byte* before)>;

using ItemCallback = std::function<void(Record&, const FieldOptions&, const LoggedItem&)>;

/// Has `load` read one side of a `LoggedItem`, unless that is empty. Throws if it cannot.
void load_logged(Bytes side, absl::FunctionRef<void(BitInputArchive&)> load);

template <typename Items>
struct LoadedItem {
  KeyOf<Items> key{};
  ItemOf<Items> item{};

  LoadedItem(Bytes side, const FieldOptions& options) {
    load_logged(side, [&](BitInputArchive& ar) {
      if constexpr (Keyed<Items>) load_item(ar, key, key_options<Items>(options));
      if constexpr (Mapped<Items> || !Keyed<Items>) load_item(ar, item, options);
    });
  }

  [[nodiscard]] const ItemOf<Items>* value() const {
    if constexpr (Keyed<Items> && !Mapped<Items>) return std::addressof(key);
    return std::addressof(item);
  }
};

template <typename T, typename Member, typename Callback>
ItemCallback item_callback(Callback callback) {
  using Items = std::remove_cvref_t<std::invoke_result_t<Member, const T&>>;
  static_assert(Keyed<Items> || Sequence<Items>, "on_items takes a vector, a set or a map.");
  return [call = std::move(callback)](Record& record, const FieldOptions& options,
                                      const LoggedItem& change) mutable {
    const LoadedItem<Items> was(change.was, options);
    LoadedItem<Items> now(change.now, options);
    if constexpr (!Keyed<Items>) now.key = change.index;
    call(Ref<T>(record),
         ItemChange<Items>{change.event(), Keyed<Items> && change.now.empty() ? was.key : now.key,
                           change.was.empty() ? nullptr : was.value(),
                           change.now.empty() ? nullptr : now.value()});
  };
}

/// One step of a binding. False once the entity has gone.
template <typename T, typename Get, typename Set>
struct Bound {
  Var<T> variable;
  Get get;
  Set set;
  std::optional<T> agreed;

  // NOLINTNEXTLINE(misc-redundant-expression): NaN differs from itself, yet has not changed.
  static bool same(const T& a, const T& b) { return a == b || (!(a == a) && !(b == b)); }

  bool operator()() {
    if (!variable.entity()) return false;
    const T own = get();
    if (!agreed || !same(variable.get(), *agreed) || !variable.is_active()) {
      agreed = variable.get();
      if (!same(own, *agreed)) set(*agreed);
    } else if (!same(own, *agreed)) {
      variable = own;
      agreed = own;
    }
    return true;
  }
};

}  // namespace detail
}  // namespace tickwire
