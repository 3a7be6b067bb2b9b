#pragma once

// Saves and loads the fields that vary in size, as items of whole bytes. The core compares those
// bytes, so an item needs no `==` and need not be copyable.

#include <algorithm>
#include <array>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cmath>
#include <cstring>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tickwire/schema/item_kinds.h"
#include "tickwire/schema/value_type.h"

namespace tickwire::detail {

constexpr bool is_exact(const FieldOptions& options) {
  return options.step == 0 && !options.range.declared();
}

/// Replaces `removed` items with `added` ones, which follow it on the wire. In a sequence they are
/// at the index `at`; in a keyed collection the keys to remove come first.
struct ItemEdit {
  std::size_t at = 0;
  std::size_t removed = 0;
  std::size_t added = 0;
  /// All that is there goes, whatever `removed` says.
  bool replaces_all = false;
};

/// Notes where each item that is saved ends, and each key of a map.
struct ItemWriter {
  BitOutputArchive& ar;
  std::vector<std::uint32_t>& ends;

  /// An item takes at least a byte, so that a count of items is bounded by the bytes that follow.
  void end_item() const {
    BitWriter& out = ar.bits();
    if (out.byte_count() == (ends.empty() ? 0 : ends.back())) out.write(0, 8);
    out.align();
    ends.push_back(static_cast<std::uint32_t>(out.byte_count()));
  }
};

/// As in `ValueType`, the functions get `self` for the sake of types described at run time.
struct ItemCodec {
  void (*save)(const ItemCodec& self, const std::byte* value, const FieldOptions& options,
               const ItemWriter& out);
  /// Saves one default item, to find faulty options and to tell types apart.
  void (*save_sample)(const ItemCodec& self, const FieldOptions& options, const ItemWriter& out);
  /// A faulty edit fails the archive.
  void (*apply)(const ItemCodec& self, std::byte* value, const FieldOptions& options,
                const ItemEdit& edit, BitInputArchive& ar);
  /// Copies a value, where that is known to give what saving and loading it would. False if not.
  bool (*assign)(const std::byte* from, const FieldOptions& options, std::byte* to);
  /// Two for a map, whose keys end too.
  std::size_t ends_per_item;
  /// For the schema's description. Only a map has the first.
  const char* key_name;
  const char* item_name;
  /// Whether the value's bytes begin with a bit that says if an item follows.
  bool nullable;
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
inline void save_trimmed(BitOutputArchive& ar, Bytes bytes) {
  while (!bytes.empty() && bytes.back() == std::byte{0}) bytes = bytes.first(bytes.size() - 1);
  ar.bits().write_varint(bytes.size());
  ar.bits().write_bytes(bytes);
}

inline void load_trimmed(BitInputArchive& ar, MutableBytes bytes) {
  const std::uint64_t size = ar.bits().read_varint();
  if (size > bytes.size()) return ar.fail(WireError::out_of_range);
  std::ranges::fill(bytes, std::byte{0});
  ar.bits().read_bytes(bytes.first(size));
}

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

/// Every item has one size, so their ends are counted out and their bytes copied.
template <FlatItems T>
void save_flat(const T& items, const ItemWriter& out) {
  const auto mark_ends = [&](std::uint32_t first_size, std::uint32_t size) {
    auto end = static_cast<std::uint32_t>(out.ar.bits().byte_count());
    out.ends.resize(items.size() * (Mapped<T> ? 2 : 1));
    for (auto place = out.ends.begin(); place != out.ends.end(); end += size) {
      if constexpr (Mapped<T>) *place++ = end + first_size;
      *place++ = end + size;
    }
    return out.ar.bits().claim(items.size() * size).data();
  };
  const auto put = [](std::byte* at, const auto& item) {
    std::memcpy(at, &item, sizeof item);
    return at + sizeof item;
  };
  if constexpr (Mapped<T>) {
    constexpr std::uint32_t kKeySize = sizeof(typename T::key_type);
    if (std::byte* at = mark_ends(kKeySize, kKeySize + sizeof(typename T::mapped_type))) {
      for (const auto& [key, item] : items) at = put(put(at, key), item);
    }
  } else if (std::byte* at = mark_ends(0, sizeof(typename T::value_type))) {
    for (const auto& item : items) at = put(at, item);
  }
}

template <typename T>
void save_items(const ItemCodec& /*self*/, const std::byte* at, const FieldOptions& options,
                const ItemWriter& out) {
  const T& value = value_at<T>(at);
  out.ar.within_field = true;
  if constexpr (FlatItems<T>) {
    if (is_exact(options)) return save_flat(value, out);
  }
  if constexpr (Mapped<T>) {
    for (const auto& [key, item] : value) {
      save_key(out, key, key_options<T>(options));
      save_item(out, item, options);
    }
  } else if constexpr (Keyed<T>) {
    for (const auto& key : value) save_key(out, key, key_options<T>(options));
  } else if constexpr (Sequence<T>) {
    for (const auto& item : value) save_item<typename T::value_type>(out, item, options);
  } else {
    save_item(out, value, options);
  }
}

/// The default of what a collection or a nullable holds, or of the value itself.
template <typename T>
void save_sample(const FieldOptions& options, const ItemWriter& out) {
  out.ar.within_field = true;
  if constexpr (Keyed<T>) {
    save_sample<typename T::key_type>(key_options<T>(options), out);
    if constexpr (Mapped<T>) save_sample<typename T::mapped_type>(options, out);
  } else if constexpr (Sequence<T> || Nullable<T>) {
    save_sample<ItemOf<T>>(options, out);
  } else {
    const T item{};
    save_item(out, item, options);
  }
  // A collection inside a value is saved by cereal, which would ignore these.
  if (!is_exact(options) && holds_collection<T>()) out.ar.fail(WireError::bad_options);
}

template <typename T>
void save_sample_of(const ItemCodec& /*self*/, const FieldOptions& options, const ItemWriter& out) {
  save_sample<T>(options, out);
}

template <typename T>
void edit_sequence(T& items, const FieldOptions& options, const ItemEdit& edit,
                   BitInputArchive& ar) {
  const std::size_t size = items.size();
  const std::size_t removed = edit.replaces_all ? size : edit.removed;
  if (edit.at > size || removed > size - edit.at) return ar.fail(WireError::out_of_range);
  const auto at = [&](std::size_t index) {
    return std::next(items.begin(), static_cast<std::ptrdiff_t>(edit.at + index));
  };
  ar.expect_items_of(sizeof(typename T::value_type));
  const std::size_t added = ar.admit(edit.added);
  if (added < removed) {
    items.erase(at(added), at(removed));
  } else if (added > removed) {
    items.resize(size + added - removed);
    std::move_backward(at(removed), at(size - edit.at), items.end());
  }
  for (auto place = at(0), end = at(added); place != end; ++place) {
    typename T::value_type item{};
    load_item(ar, item, options);
    *place = std::move(item);
  }
}

template <typename T>
void edit_keyed(T& items, const FieldOptions& options, const ItemEdit& edit, BitInputArchive& ar) {
  using Key = typename T::key_type;
  if (edit.replaces_all) items.clear();
  ar.expect_items_of(sizeof(typename T::value_type) + kNodeBytes);
  const std::size_t removed = ar.admit(edit.removed);
  for (std::size_t i = 0, end = removed + ar.admit(edit.added); i < end; ++i) {
    Key key{};
    load_item(ar, key, key_options<T>(options));
    // NaN has no place in any order.
    if constexpr (std::is_floating_point_v<Key>) {
      if (std::isnan(key)) return ar.fail(WireError::not_a_number);
    }
    if (i < removed) {
      items.erase(key);
    } else if constexpr (Mapped<T>) {
      load_item(ar, items[std::move(key)], options);
    } else {
      // The keys of a whole come in order, so each belongs at the end.
      items.insert(items.end(), std::move(key));
    }
  }
}

template <typename T>
void apply_edit(const ItemCodec& /*self*/, std::byte* at, const FieldOptions& options,
                [[maybe_unused]] const ItemEdit& edit, BitInputArchive& ar) {
  if constexpr (Keyed<T>) {
    edit_keyed(value_at<T>(at), options, edit, ar);
  } else if constexpr (Sequence<T>) {
    edit_sequence(value_at<T>(at), options, edit, ar);
  } else {
    load_item(ar, value_at<T>(at), options);
  }
}

template <typename T>
bool assign_items([[maybe_unused]] const std::byte* from,
                  [[maybe_unused]] const FieldOptions& options, [[maybe_unused]] std::byte* to) {
  if constexpr (FlatItems<T>) {
    if (is_exact(options)) value_at<T>(to) = value_at<T>(from);
  }
  return FlatItems<T> && is_exact(options);
}

template <typename T>
inline constexpr ItemCodec kItemCodec = {.save = save_items<T>,
                                         .save_sample = save_sample_of<T>,
                                         .apply = apply_edit<T>,
                                         .assign = assign_items<T>,
                                         .ends_per_item = Mapped<T> ? 2 : 1,
                                         .key_name = key_name<T>(),
                                         .item_name = kind_name<ItemOf<T>>(),
                                         .nullable = Nullable<T>};

}  // namespace tickwire::detail
