#pragma once

// Saves the fields that vary in size as items, and applies edits to them.

#include <algorithm>
#include <cstring>
#include <iterator>

#include "tickwire/schema/value_codec.h"
#include "tickwire/schema/value_type.h"

namespace tickwire::detail {

class ItemLog;

/// Tells a log of an item that is about to go, or has just come. An item that is altered is told of
/// twice in a row: as `removed` before, and as `altered` after. Only a sequence has an `index`.
void log_item(ItemLog& log, ItemEvent event, std::size_t index, const std::byte* item);

template <typename Items>
void note_item(ItemLog* log, ItemEvent event, const typename Items::value_type& item,
               std::size_t index = 0) {
  if (log != nullptr) log_item(*log, event, index, bytes_of(item));
}

/// Replaces `removed` items with `added` ones, which follow it on the wire. In a sequence they are
/// at the index `at`; in a keyed collection the keys to remove come first.
struct ItemEdit {
  std::size_t at = 0;
  std::size_t removed = 0;
  std::size_t added = 0;
  /// All that is there goes, whatever `removed` says.
  bool replaces_all = false;
  /// If set, it is told of each item. Not with `replaces_all`.
  ItemLog* log = nullptr;
};

/// As in `ValueType`, the functions get `self` for the sake of types described at run time.
struct ItemCodec {
  void (*save)(const ItemCodec& self, const std::byte* value, const FieldOptions& options,
               const ItemWriter& out);
  /// Saves one item of a collection, with its key. Where this is null, `apply` keeps no log.
  void (*save_one)(const std::byte* item, const FieldOptions& options,
                   const ItemWriter& out) = nullptr;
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

/// Every item has one size, so their bytes are copied.
template <FlatItems T>
void save_flat(const T& items, const ItemWriter& out) {
  *out.flat = {.item = sizeof(ItemOf<T>), .key = sizeof(ItemOf<T>)};
  if constexpr (Mapped<T>) {
    out.flat->key = sizeof(typename T::key_type);
    out.flat->item += out.flat->key;
  }
  const MutableBytes room = out.ar.bits().claim(items.size() * out.flat->item);
  if (room.empty()) return;
  const auto put = [](std::byte* to, const auto& item) {
    std::memcpy(to, &item, sizeof item);
    return to + sizeof item;
  };
  std::byte* at = room.data();
  if constexpr (Mapped<T>) {
    for (const auto& [key, item] : items) at = put(put(at, key), item);
  } else if constexpr (requires { items.data(); }) {
    std::memcpy(at, items.data(), room.size());
  } else {
    for (const auto& item : items) at = put(at, item);
  }
}

template <typename T>
void save_one(const std::byte* at, const FieldOptions& options, const ItemWriter& out) {
  const auto& item = value_at<typename T::value_type>(at);
  if constexpr (Mapped<T>) {
    save_key(out, item.first, key_options<T>(options));
    save_item(out, item.second, options);
  } else if constexpr (Keyed<T>) {
    save_key(out, item, key_options<T>(options));
  } else {
    save_item(out, item, options);
  }
}

template <typename T>
constexpr decltype(ItemCodec::save_one) saver_of_one() {
  if constexpr (Keyed<T> || Sequence<T>) return save_one<T>;
  return nullptr;
}

template <typename T>
void save_items(const ItemCodec& /*self*/, const std::byte* at, const FieldOptions& options,
                const ItemWriter& out) {
  const T& value = value_at<T>(at);
  out.ar.within_field = true;
  if constexpr (FlatItems<T>) {
    if (is_exact(options) && out.flat != nullptr) return save_flat(value, out);
  }
  if constexpr (Keyed<T> || Sequence<T>) {
    for (const typename T::value_type& item : value) save_one<T>(bytes_of(item), options, out);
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

/// Puts `count` items of no set value in at `index`.
template <Sequence T>
void make_room(T& items, std::size_t index, std::size_t count) {
  if constexpr (requires { items.emplace_front(); }) {
    for (; index == 0 && count > 0; --count) items.emplace_front();
    if (count == 0) return;
  }
  items.resize(items.size() + count);
  std::move_backward(std::next(items.begin(), static_cast<std::ptrdiff_t>(index)),
                     std::prev(items.end(), static_cast<std::ptrdiff_t>(count)), items.end());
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
    for (std::size_t i = added; edit.log != nullptr && i < removed; ++i) {
      note_item<T>(edit.log, ItemEvent::removed, *at(i), edit.at + added);
    }
    items.erase(at(added), at(removed));
  } else if (added > removed) {
    make_room(items, edit.at + removed, added - removed);
  }
  auto place = at(0);
  for (std::size_t i = 0; i < added; ++i, ++place) {
    typename T::value_type item{};
    load_item(ar, item, options);
    if (i < removed) note_item<T>(edit.log, ItemEvent::removed, *place, edit.at + i);
    *place = std::move(item);
    note_item<T>(edit.log, i < removed ? ItemEvent::altered : ItemEvent::added, *place,
                 edit.at + i);
  }
}

/// False if no item has the key.
template <Keyed T>
bool erase_key(T& items, const typename T::key_type& key, ItemLog* log) {
  const auto found = items.find(key);
  if (found == items.end()) return false;
  note_item<T>(log, ItemEvent::removed, *found);
  items.erase(found);
  return true;
}

/// Adds the key unless it is there, and says so. In a map, `fill` then sets its value.
template <Keyed T, typename Fill>
bool put_key(T& items, typename T::key_type&& key, ItemLog* log, [[maybe_unused]] Fill fill) {
  const std::size_t size = items.size();
  // The keys of a whole come in order, so each belongs at the end.
  if constexpr (Mapped<T>) {
    const auto place = items.try_emplace(items.end(), std::move(key));
    if (items.size() == size) note_item<T>(log, ItemEvent::removed, *place);
    fill(place->second);
    note_item<T>(log, items.size() == size ? ItemEvent::altered : ItemEvent::added, *place);
  } else {
    const auto place = items.insert(items.end(), std::move(key));
    if (items.size() != size) note_item<T>(log, ItemEvent::added, *place);
  }
  return items.size() != size;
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
      erase_key(items, key, edit.log);
    } else {
      put_key(items, std::move(key), edit.log, [&](auto& item) { load_item(ar, item, options); });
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
                                         .save_one = saver_of_one<T>(),
                                         .save_sample = save_sample_of<T>,
                                         .apply = apply_edit<T>,
                                         .assign = assign_items<T>,
                                         .ends_per_item = Mapped<T> ? 2 : 1,
                                         .key_name = key_name<T>(),
                                         .item_name = kind_name<ItemOf<T>>(),
                                         .nullable = Nullable<T>};

}  // namespace tickwire::detail
