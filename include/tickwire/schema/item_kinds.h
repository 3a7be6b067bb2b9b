#pragma once

// Tells apart the types of the fields that vary in size, and of their items.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "tickwire/wire/archive.h"

namespace tickwire {

enum class ItemEvent : std::uint8_t { added, removed, altered };

}  // namespace tickwire

namespace tickwire::detail {

template <typename T>
inline constexpr bool kIsArray = std::is_array_v<T>;
template <typename T, std::size_t N>
inline constexpr bool kIsArray<std::array<T, N>> = true;

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
concept ByteLike = std::is_same_v<T, char> || std::is_same_v<T, unsigned char> ||
                   std::is_same_v<T, char8_t> || std::is_same_v<T, std::byte>;

template <typename T>
concept ByteArray = kIsArray<T> && ByteLike<std::remove_cvref_t<decltype(std::declval<T&>()[0])>>;

template <typename T>
concept Nullable = kIsOptional<T> || OwningPointer<T>;

template <typename T>
concept Saveable = cereal::traits::is_output_serializable<T, BitOutputArchive>::value &&
                   cereal::traits::is_input_serializable<T, BitInputArchive>::value;

template <typename T>
concept SavesItself = cereal::traits::has_member_save<T, BitOutputArchive>::value;

/// A set or a map, with each key at most once.
template <typename T>
concept Keyed = !SavesItself<T> && requires(T items, typename T::value_type item) {
  typename T::key_type;
  items.insert(std::move(item)).second;
};

template <typename T>
concept Mapped = Keyed<T> && requires { typename T::mapped_type; };

template <typename T>
concept Sequence = !SavesItself<T> && !requires { typename T::traits_type; } && requires(T items) {
  items.emplace_back();
  items.erase(items.begin(), items.end());
};

template <typename T>
concept FlatNumber = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

/// With no precision and no range, its encoding is its bytes in memory.
template <typename T>
concept Flat = FlatNumber<T> || std::is_same_v<T, std::byte> ||
               (kIsVector<T> && FlatNumber<typename T::value_type> &&
                sizeof(T) == sizeof(typename T::value_type) * T::length());

/// A collection of those. Keys that could be NaN need a check each.
template <typename T>
concept FlatItems = (Sequence<T> && Flat<typename T::value_type>) ||
                    (Keyed<T> && std::is_integral_v<typename T::key_type> &&
                     Flat<typename T::key_type> && (!Mapped<T> || Flat<typename T::mapped_type>));

/// What a collection or a nullable holds, or else `T` itself.
template <typename T>
constexpr auto item_of() {
  if constexpr (Mapped<T>) {
    return std::type_identity<typename T::mapped_type>();
  } else if constexpr (Keyed<T> || Sequence<T> || kIsOptional<T>) {
    return std::type_identity<typename T::value_type>();
  } else if constexpr (OwningPointer<T>) {
    return std::type_identity<typename T::element_type>();
  } else {
    return std::type_identity<T>();
  }
}
template <typename T>
using ItemOf = typename decltype(item_of<T>())::type;

/// What names an item of a collection: its key, or its index.
template <typename T>
constexpr auto key_of() {
  if constexpr (Keyed<T>) {
    return std::type_identity<typename T::key_type>();
  } else {
    return std::type_identity<std::size_t>();
  }
}
template <typename T>
using KeyOf = typename decltype(key_of<T>())::type;

/// One change to a collection, encoded. Each side is an item with its key, or else empty.
struct LoggedItem {
  std::size_t index = 0;
  Bytes was;
  Bytes now;

  [[nodiscard]] ItemEvent event() const {
    if (was.empty()) return ItemEvent::added;
    return now.empty() ? ItemEvent::removed : ItemEvent::altered;
  }
};

/// Whether the items or the target of `T` are collections themselves.
template <typename T>
constexpr bool holds_collection() {
  using Item = ItemOf<T>;
  return !std::is_same_v<Item, T> && (Keyed<Item> || Sequence<Item>);
}

/// The size of a default item tells types apart too.
template <typename T>
constexpr const char* kind_name() {
  if constexpr (std::is_same_v<T, bool>) return "bool";
  if constexpr (std::is_floating_point_v<T>) return "float";
  if constexpr (std::is_enum_v<T>) return "enum";
  if constexpr (ByteLike<T> || std::is_unsigned_v<T>) return "uint";
  if constexpr (std::is_integral_v<T>) return "int";
  if constexpr (kIsVector<T>) return "vector";
  if constexpr (requires { typename T::traits_type; }) return "string";
  return "object";
}

template <typename T>
constexpr const char* key_name() {
  if constexpr (Mapped<T>) return kind_name<typename T::key_type>();
  return nullptr;
}

}  // namespace tickwire::detail
