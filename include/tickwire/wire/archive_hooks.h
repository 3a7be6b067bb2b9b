#pragma once

// The functions through which cereal drives the bit archives. Include archive.h, not this.

#include <memory>

#include "tickwire/wire/bit_archives.h"

namespace tickwire {
namespace detail {

/// What a node of a set, a map or a list is taken to cost beyond its item.
inline constexpr std::size_t kNodeBytes = 32;

template <typename Archive>
concept BitArchive = std::derived_from<Archive, BitArchiveState>;

template <typename T>
inline constexpr bool kIsShared = false;
template <typename T>
inline constexpr bool kIsShared<std::shared_ptr<T>> = true;
template <typename T>
inline constexpr bool kIsShared<std::weak_ptr<T>> = true;

template <typename T>
concept OwningPointer = requires { typename T::deleter_type; };

template <typename T>
concept Versioned = cereal::traits::has_member_versioned_serialize<T, BitInputArchive>::value ||
                    cereal::traits::has_non_member_versioned_serialize<T, BitInputArchive>::value ||
                    cereal::traits::has_member_versioned_load<T, BitInputArchive>::value ||
                    cereal::traits::has_non_member_versioned_load<T, BitInputArchive>::value;

/// Refuses at compile time what cereal cannot load safely from a peer.
template <typename T>
constexpr void check_wire_type() {
  static_assert(!kIsShared<T>, "shared_ptr and weak_ptr cannot be sent: use unique_ptr or a value");
  if constexpr (OwningPointer<T>) {
    static_assert(!std::is_polymorphic_v<typename T::element_type>,
                  "a pointer to a polymorphic type cannot be sent: use std::variant");
  }
  if constexpr (std::is_class_v<T>) {
    static_assert(!Versioned<T>, "class versions cannot be sent: drop the version parameter");
  }
  if constexpr (std::is_enum_v<T> && !std::is_same_v<T, std::byte>) {
    static_assert(
        requires { enum_range(T{}); },
        "a peer could send any number for this enum: name it with field(ar, name, value, "
        "range(first, last)), or declare `constexpr Range enum_range(TheEnum)` beside it");
  }
}

template <typename T>
using Unsigned = std::conditional_t<
    sizeof(T) == 8, std::uint64_t,
    std::conditional_t<sizeof(T) == 4, std::uint32_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>>>;

template <typename T>
inline constexpr unsigned kWireBits = std::is_same_v<T, bool> ? 1 : 8 * sizeof(T);

template <typename Pointer>
using Pointee = std::remove_cv_t<
    std::remove_all_extents_t<std::remove_pointer_t<std::remove_reference_t<Pointer>>>>;

/// Outlines a `T` to which `fill` has given an item.
template <typename T>
void outline_filled(BitOutputArchive& ar, void (*fill)(T&)) {
  ar.outline_absent(&typeid(T), [fill](BitOutputArchive& inner) {
    const auto holder = std::make_unique<T>();
    fill(*holder);
    inner(*holder);
  });
}

template <template <typename...> typename Variant, std::default_initializable... Choices>
void outline_choices(BitOutputArchive& ar, const Variant<Choices...>& /*variant*/) {
  ar.outline_absent(&typeid(Variant<Choices...>), [](BitOutputArchive& inner) {
    (inner.outline_absent(nullptr, [](BitOutputArchive& one) { one(Choices{}); }), ...);
  });
}

template <typename T>
concept HoldsDefault =
    std::default_initializable<T> && std::default_initializable<typename T::value_type>;

/// See `BitOutputArchive::outlines_absent`.
template <typename T>
void outline_absent([[maybe_unused]] BitOutputArchive& ar, [[maybe_unused]] const T& value) {
  if constexpr (HoldsDefault<T> && requires(T items) { items.get_allocator(), items.resize(1); }) {
    if (value.empty()) outline_filled<T>(ar, [](T& items) { items.resize(1); });
  } else if constexpr (HoldsDefault<T> && requires(T items) { items.emplace_hint(items.end()); }) {
    if (value.empty()) outline_filled<T>(ar, [](T& items) { items.emplace_hint(items.end()); });
  } else if constexpr (HoldsDefault<T> && requires(T held) { held.emplace(), held.has_value(); }) {
    if (!value.has_value()) outline_filled<T>(ar, [](T& held) { held.emplace(); });
  } else if constexpr (OwningPointer<T> &&
                       requires(T held) { held.reset(new typename T::element_type()); }) {
    if (!value) outline_filled<T>(ar, [](T& held) { held.reset(new typename T::element_type()); });
  } else if constexpr (requires { value.valueless_by_exception(), outline_choices(ar, value); }) {
    outline_choices(ar, value);
  }
}

}  // namespace detail

template <typename T>
void prologue(BitOutputArchive& ar, [[maybe_unused]] const T& value) {
  detail::check_wire_type<T>();
  if constexpr (std::is_class_v<T>) {
    ar.descend();
    if (ar.outlines_absent) detail::outline_absent(ar, value);
  }
}

template <typename T>
void epilogue(BitOutputArchive& ar, const T& /*value*/) {
  if constexpr (std::is_class_v<T>) ar.ascend();
}

template <typename T>
void prologue(BitInputArchive& ar, const T& /*value*/) {
  using detail::kNodeBytes;
  detail::check_wire_type<T>();
  if constexpr (std::is_class_v<T>) ar.descend();
  if constexpr (requires(T container) { container.data(); }) {
    ar.expect_items_of(sizeof(*std::declval<T>().data()));
  } else if constexpr (requires(T container) { container.flip(); }) {
    ar.expect_items_of(1);
  } else if constexpr (requires { typename T::allocator_type; }) {
    ar.expect_items_of(sizeof(typename T::value_type) + kNodeBytes);
  } else if constexpr (detail::OwningPointer<T>) {
    // cereal reads one byte next, which says whether the pointer is set.
    ar.expect_items_of(sizeof(typename T::element_type) + kNodeBytes);
    if ((ar.bits().peek() & 0xffU) != 0) ar.admit(1);
  }
}

template <typename T>
void epilogue(BitInputArchive& ar, const T& /*value*/) {
  if constexpr (std::is_class_v<T>) ar.ascend();
}

template <typename T>
  requires std::is_arithmetic_v<T>
void save(BitOutputArchive& ar, const T& value) {
  ar.outline_plain<T>();
  ar.bits().write_wide(std::bit_cast<detail::Unsigned<T>>(value), detail::kWireBits<T>);
}

template <typename T>
  requires std::is_arithmetic_v<T>
void load(BitInputArchive& ar, T& value) {
  value =
      std::bit_cast<T>(static_cast<detail::Unsigned<T>>(ar.bits().read_wide(detail::kWireBits<T>)));
}

template <detail::BitArchive Archive, typename T>
  requires std::is_enum_v<T>
void serialize(Archive& ar, T& value) {
  ar.field("an enum", value);
}

template <detail::BitArchive Archive, typename T>
void serialize(Archive& ar, cereal::NameValuePair<T>& pair) {
  ar(pair.value);
}

template <typename T>
void save(BitOutputArchive& ar, const cereal::SizeTag<T>& tag) {
  ar.bits().write_varint(tag.size);
}

template <typename T>
void load(BitInputArchive& ar, cereal::SizeTag<T>& tag) {
  tag.size = static_cast<std::remove_reference_t<T>>(ar.admit(ar.bits().read_varint()));
}

// cereal passes an array of bools as raw bytes, most of which are no valid bool.
template <typename T>
void save(BitOutputArchive& ar, const cereal::BinaryData<T>& block) {
  const Bytes bytes(static_cast<const std::byte*>(block.data), block.size);
  if constexpr (std::is_same_v<detail::Pointee<T>, bool>) {
    for (const std::byte flag : bytes) ar.bits().write_bit(flag != std::byte{0});
  } else {
    if constexpr (std::is_arithmetic_v<detail::Pointee<T>>) {
      ar.outline_plain<detail::Pointee<T>>(bytes.size() / sizeof(detail::Pointee<T>));
    }
    ar.bits().write_bytes(bytes);
  }
}

template <typename T>
void load(BitInputArchive& ar, cereal::BinaryData<T>& block) {
  const MutableBytes bytes(static_cast<std::byte*>(block.data), block.size);
  if constexpr (std::is_same_v<detail::Pointee<T>, bool>) {
    for (std::byte& flag : bytes) flag = static_cast<std::byte>(ar.bits().read(1));
  } else {
    ar.bits().read_bytes(bytes);
  }
}

}  // namespace tickwire

namespace cereal {

// Enums take the range-checked function above, not cereal's own.
template <tickwire::detail::BitArchive Archive, typename T>
  requires std::is_enum_v<T>
struct specialize<Archive, T, specialization::non_member_serialize> {};

}  // namespace cereal

CEREAL_SETUP_ARCHIVE_TRAITS(tickwire::BitInputArchive, tickwire::BitOutputArchive)
