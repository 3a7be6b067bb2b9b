#pragma once

// Saves and loads one value, one item of a collection or one key, as whole bytes. The core compares
// those bytes, so an item needs no `==` and need not be copyable.

#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "tickwire/schema/item_kinds.h"

namespace tickwire::detail {

constexpr bool is_exact(const FieldOptions& options) {
  return options.step == 0 && !options.range.declared();
}

/// Of a collection whose items all take the same. An item includes its key.
struct FlatSizes {
  std::uint32_t item = 0;
  std::uint32_t key = 0;
};

/// Notes where each item that is saved ends, and each key of a map.
struct ItemWriter {
  BitOutputArchive& ar;
  std::vector<std::uint32_t>& ends;
  /// If given, it may be set in place of `ends`.
  FlatSizes* flat = nullptr;

  /// An item takes at least a byte, so that a count of items is bounded by the bytes that follow.
  void end_item() const;
};

/// Saves or loads a value that is neither nullable nor an array of bytes.
template <typename Archive, typename T>
void code_value(Archive& ar, T& value, const FieldOptions& options) {
  using Plain = std::remove_const_t<T>;
  FieldOptions own{.step = options.step, .rotation_step = options.rotation_step};
  own.range = options.range;
  if constexpr (std::is_enum_v<Plain> && !requires { enum_range(Plain{}); }) {
    // As in a field of its own, an enum with no range may take any value.
    using Limits = std::numeric_limits<Number<Plain>>;
    if (!own.range.declared()) own.range = range(Limits::min(), Limits::max());
  }
  if constexpr (std::is_same_v<Plain, bool> || requires { typename Plain::traits_type; }) {
    // Options that a struct passes down mean nothing to its flags and strings.
    ar(value);
  } else if constexpr (Flat<Plain> && !std::is_enum_v<Plain>) {
    if (!is_exact(options)) return ar.field(nullptr, value, own);
    ar(value);
  } else {
    ar.field(nullptr, value, own);
  }
}

/// Text in an array is mostly its zeros at the end, so those are left out.
void save_trimmed(BitOutputArchive& ar, Bytes bytes);
void load_trimmed(BitInputArchive& ar, MutableBytes bytes);

template <typename T>
void save_value(BitOutputArchive& ar, const T& value, const FieldOptions& options) {
  if constexpr (Nullable<T>) {
    check_wire_type<T>();
    ar.bits().write_bit(static_cast<bool>(value));
    if (value) save_value(ar, *value, options);
  } else if constexpr (ByteArray<T>) {
    save_trimmed(ar, std::as_bytes(std::span(value)));
  } else {
    code_value(ar, value, options);
  }
}

/// Reads into the object that is there, if one is.
template <typename T>
void load_value(BitInputArchive& ar, T& value, const FieldOptions& options) {
  if constexpr (Nullable<T>) {
    if (!ar.bits().read_bit()) return value.reset();
    if constexpr (kIsOptional<T>) {
      if (!value) value.emplace();
    } else if (!value) {
      ar.expect_items_of(sizeof(typename T::element_type) + kNodeBytes);
      if (ar.admit(1) == 0) return;
      value.reset(new typename T::element_type());
    }
    load_value(ar, *value, options);
  } else if constexpr (ByteArray<T>) {
    load_trimmed(ar, std::as_writable_bytes(std::span(value)));
  } else {
    code_value(ar, value, options);
  }
}

template <typename T>
void save_item(const ItemWriter& out, const T& item, const FieldOptions& options) {
  save_value(out.ar, item, options);
  out.end_item();
}

template <typename T>
void load_item(BitInputArchive& ar, T& item, const FieldOptions& options) {
  const std::size_t before = ar.bits().bits_left();
  load_value(ar, item, options);
  if (ar.bits().bits_left() == before) ar.bits().skip(8);
  ar.bits().align();
}

/// A key is never quantised or clamped, or two could become one. A map's range is for its values.
template <Keyed T>
FieldOptions key_options(const FieldOptions& options) {
  return {.range = Mapped<T> ? Range{} : options.range};
}

template <typename Key>
void save_key(const ItemWriter& out, const Key& key, const FieldOptions& options) {
  if constexpr (std::is_floating_point_v<Key>) {
    if (std::isnan(key)) out.ar.fail(WireError::not_a_number);
  }
  const bool clamps = std::exchange(out.ar.clamps, false);
  save_item(out, key, options);
  out.ar.clamps = clamps;
}

}  // namespace tickwire::detail
