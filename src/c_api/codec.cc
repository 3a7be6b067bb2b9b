#include "c_api/codec.h"

#include <absl/cleanup/cleanup.h>

#include "c_api/values.h"
#include "schema/scalar_type.h"
#include "tickwire/world/entity.h"
#include "tickwire/world/input.h"

namespace tickwire::c_api {
namespace {

using detail::ItemEdit;
using detail::ItemWriter;

template <typename Archive>
constexpr bool kLoads = std::is_same_v<Archive, BitInputArchive>;

// One function serves both directions, as with `serialize`. Saving writes nothing through `at`.
template <typename Archive>
void code_parts(Archive& ar, const Shape& shape, std::byte* at);

/// Lets the archive treat a value with parts as it does any struct.
struct Compound {
  const Shape& shape;
  std::byte* at;

  template <typename Archive>
  void serialize(Archive& ar) {
    code_parts(ar, shape, at);
  }
};

/// Codes a copy, since a caller's bool may hold any byte and its rotation may be all zeros.
template <typename T, typename Archive>
void code_as(Archive& ar, const char* name, const Shape& shape, std::byte* at,
             const FieldOptions& options) {
  T value{};
  auto* bytes = reinterpret_cast<std::byte*>(&value);
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, Press>) {
    value = T{*at != std::byte{0}};
  } else {
    std::memcpy(bytes, at, sizeof value);
    mend_rotations(shape, bytes);
  }
  ar.field(name, value, options);
  if constexpr (kLoads<Archive>) std::memcpy(at, bytes, sizeof value);
}

/// As `tickwire::field`.
template <typename Archive>
void code_field(Archive& ar, const char* name, const Shape& shape, std::byte* at,
                const FieldOptions& options) {
  switch (shape.form) {
    case Shape::Form::number:
      return with_scalar_type(shape.number, [&]<typename T>(T) {
        for (std::size_t i = 0; i < shape.number.count; ++i) {
          code_as<T>(ar, name, shape, at + (i * sizeof(T)), options);
        }
      });
    case Shape::Form::rotation:
      return code_as<glm::quat>(ar, name, shape, at, options);
    case Shape::Form::pose:
      return code_as<Pose>(ar, name, shape, at, options);
    case Shape::Form::reference:
      return code_as<Reference<Shape>>(ar, name, shape, at, options);
    case Shape::Form::press:
      return code_as<Press>(ar, name, shape, at, options);
    default:
      Compound compound{shape, at};
      return ar.field(name, compound, options);
  }
}

template <typename Archive>
void code_run(Archive& ar, const Shape& item, Span items) {
  bool in_bulk = item.is_flat();
  if constexpr (!kLoads<Archive>) in_bulk = in_bulk && ar.outline == nullptr;
  if (!in_bulk) {
    for (std::size_t i = 0; i < items.count; ++i) {
      code_field(ar, nullptr, item, items.at(item, i), {});
    }
  } else if constexpr (kLoads<Archive>) {
    ar.bits().read_bytes(items.bytes(item));
  } else {
    ar.bits().write_bytes(items.bytes(item));
  }
}

std::size_t admit_items(BitInputArchive& ar, const Shape& shape, std::uint64_t count) {
  ar.expect_items_of(shape.item->bytes);
  return static_cast<std::size_t>(ar.admit(count));
}

/// Codes whether an optional is set, as a bit that is then `when_set`.
template <typename Archive>
Span code_presence(Archive& ar, const Shape& shape, std::byte* at, bool when_set) {
  if constexpr (kLoads<Archive>) {
    // Admitted while its bit is still unread, since the item itself may take none.
    const bool set = ((ar.bits().peek() & 1U) != 0) == when_set;
    splice(shape, span_at(at), 0, span_at(at).count, admit_items(ar, shape, set ? 1 : 0));
    ar.bits().skip(1);
  } else {
    ar.bits().write_bit((checked_span(shape, at).count != 0) == when_set);
  }
  return span_at(at);
}

template <typename Archive>
void code_parts(Archive& ar, const Shape& shape, std::byte* at) {
  if (shape.form == Shape::Form::structure) {
    for (const Shape::Member& member : shape.members) {
      code_field(ar, member.name.c_str(), *member.shape, at + member.offset, member.options);
    }
  } else if (shape.form == Shape::Form::array) {
    code_run(ar, *shape.item, {at, shape.bytes / shape.item->bytes});
  } else if (shape.form == Shape::Form::optional) {
    code_run(ar, *shape.item, code_presence(ar, shape, at, false));
  } else if constexpr (kLoads<Archive>) {
    Span& items = span_at(at);
    splice(shape, items, 0, items.count, admit_items(ar, shape, ar.bits().read_varint()));
    code_run(ar, *shape.item, items);
    if (shape.is_keyed()) settle_keys(shape, items);
  } else {
    ar.bits().write_varint(checked_span(shape, at).count);
    code_run(ar, *shape.item, span_at(at));
  }
}

/// As `save_value` and `load_value`: a whole field of an entity, or an item or a key of one.
struct Item {
  const Shape& shape;
  std::byte* at;
  FieldOptions options;

  template <typename Archive>
  void serialize(Archive& ar) {
    if (shape.form == Shape::Form::optional) {
      const Span held = code_presence(ar, shape, at, true);
      if (held.count != 0) Item{*shape.item, held.data, options}.serialize(ar);
    } else if (!shape.is_byte_array()) {
      code_field(ar, nullptr, shape, at, own_options());
    } else if constexpr (kLoads<Archive>) {
      detail::load_trimmed(ar, {at, shape.bytes});
    } else {
      detail::save_trimmed(ar, {at, shape.bytes});
    }
  }

  [[nodiscard]] FieldOptions own_options() const {
    const bool flag = shape.form == Shape::Form::number && shape.bytes == 1 &&
                      shape.number.kind == FieldKind::boolean;
    if (flag || shape.form == Shape::Form::string) return {};
    // Beyond any type, so it stands for the whole of each.
    constexpr Range kAnyValue{-1e30, 1e30};
    return {.step = options.step,
            .rotation_step = options.rotation_step,
            .range = shape.is_enum && !options.range.declared() ? kAnyValue : options.range};
  }
};

Item key_in(const Shape& keyed, std::byte* entry, const FieldOptions& options) {
  const Shape::Place key = keyed.key();
  return {*key.shape,
          entry + key.offset,
          {.range = keyed.form == Shape::Form::set ? options.range : Range{}}};
}

Item value_in(const Shape& map, std::byte* entry, const FieldOptions& options) {
  const Shape::Member& value = map.item->members[1];
  return {*value.shape, entry + value.offset, options};
}

void load_one(BitInputArchive& ar, Item item) { detail::load_item(ar, item, {}); }

const ShapeCodec& codec_of(const detail::ItemCodec& self) {
  return static_cast<const ShapeCodec&>(self);
}

void save_entry(const Shape& shape, std::byte* entry, const FieldOptions& options,
                const ItemWriter& out) {
  if (!shape.is_keyed()) return detail::save_item(out, Item{*shape.item, entry, options}, {});
  detail::save_key(out, key_in(shape, entry, options), {});
  if (shape.form == Shape::Form::map) detail::save_item(out, value_in(shape, entry, options), {});
}

/// Whether each key and each value is encoded as it lies in memory.
bool is_flat_map(const Shape& shape, const FieldOptions& options) {
  return shape.form == Shape::Form::map && detail::is_exact(options) &&
         shape.item->members[0].shape->is_flat() && shape.item->members[1].shape->is_flat();
}

void save_flat_map(const Shape& entry, Span items, const ItemWriter& out) {
  const std::size_t size = entry.members[0].shape->bytes + entry.members[1].shape->bytes;
  const MutableBytes room = out.ar.bits().claim(items.count * size);
  std::size_t end = 0;
  for (std::size_t i = 0; i < items.count && !room.empty(); ++i) {
    for (const Shape::Member& part : entry.members) {
      std::memcpy(&room[end], items.at(entry, i) + part.offset, part.shape->bytes);
      out.ends.push_back(static_cast<std::uint32_t>(end += part.shape->bytes));
    }
  }
}

void save_field(const detail::ItemCodec& self, const std::byte* value, const FieldOptions& options,
                const ItemWriter& out) {
  const Shape& shape = codec_of(self).shape;
  out.ar.within_field = true;
  if (codec_of(self).kind() == FieldKind::whole) {
    return detail::save_item(out, Item{shape, const_cast<std::byte*>(value), options}, {});
  }
  const Span items = checked_span(shape, value);
  if (is_flat_map(shape, options)) return save_flat_map(*shape.item, items, out);
  if (shape.item->is_flat() && detail::is_exact(options)) {
    out.ar.bits().write_bytes(items.bytes(*shape.item));
    for (std::size_t i = 1; i <= items.count; ++i) {
      out.ends.push_back(static_cast<std::uint32_t>(i * shape.item->bytes));
    }
    return;
  }
  for (std::size_t i = 0; i < items.count; ++i) {
    save_entry(shape, items.at(*shape.item, i), options, out);
  }
}

void save_default(const Shape& shape, const FieldOptions& options, const ItemWriter& out) {
  out.ar.within_field = true;
  if (shape.is_keyed()) {
    const Item key = key_in(shape, const_cast<std::byte*>(shape.item->prototype.data()), options);
    save_default(key.shape, key.options, out);
    if (shape.form == Shape::Form::set) return;
    const Shape& value = *shape.item->members[1].shape;
    save_default(value, options, out);
    const bool collection = value.form == Shape::Form::list || value.is_keyed();
    if (collection && !detail::is_exact(options)) out.ar.fail(WireError::bad_options);
  } else if (shape.form == Shape::Form::list || shape.form == Shape::Form::optional) {
    save_default(*shape.item, options, out);
  } else {
    detail::save_item(out, Item{shape, const_cast<std::byte*>(shape.prototype.data()), options},
                      {});
  }
}

void edit_list(const Shape& shape, Span& items, const FieldOptions& options, const ItemEdit& edit,
               BitInputArchive& ar) {
  const std::size_t removed = edit.replaces_all ? items.count : edit.removed;
  if (edit.at > items.count || removed > items.count - edit.at) {
    return ar.fail(WireError::out_of_range);
  }
  const std::size_t added = admit_items(ar, shape, edit.added);
  splice(shape, items, edit.at, removed, added);
  const Span fresh{items.at(*shape.item, edit.at), added};
  if (shape.item->is_flat() && detail::is_exact(options)) return code_run(ar, *shape.item, fresh);
  for (std::size_t i = 0; i < added; ++i) {
    load_one(ar, {*shape.item, fresh.at(*shape.item, i), options});
  }
}

void edit_keys(const Shape& shape, Span& items, const FieldOptions& options, const ItemEdit& edit,
               BitInputArchive& ar) {
  const bool flat = is_flat_map(shape, options);
  const auto load = [&](Item part) {
    flat ? ar.bits().read_bytes({part.at, part.shape.bytes}) : load_one(ar, part);
  };
  Span loaded;
  const absl::Cleanup drop = [&] { release(shape, loaded); };
  const auto load_entries = [&](std::size_t count, bool with_values) {
    if (count == 0) return false;
    splice(shape, loaded, 0, loaded.count, admit_items(ar, shape, count));
    for (std::size_t i = 0; i < loaded.count; ++i) {
      load(key_in(shape, loaded.at(*shape.item, i), options));
      if (with_values) load(value_in(shape, loaded.at(*shape.item, i), options));
    }
    return true;
  };
  if (edit.replaces_all) splice(shape, items, 0, items.count, 0);
  if (load_entries(edit.removed, false)) {
    settle_keys(shape, loaded);
    settle_keys(shape, items, loaded);
  }
  if (load_entries(edit.added, shape.form == Shape::Form::map)) put_keys(shape, items, loaded);
  // An edit may take time for every item, and a keyed collection's change is always a single one.
  if (ar.bits().bits_left() > 0) ar.fail(WireError::trailing_bytes);
}

void apply_to_field(const detail::ItemCodec& self, std::byte* value, const FieldOptions& options,
                    const ItemEdit& edit, BitInputArchive& ar) {
  const Shape& shape = codec_of(self).shape;
  if (!shape.is_span()) return load_one(ar, {shape, value, options});
  std::byte* const owner = value + codec_of(self).owner_distance;
  const absl::Cleanup show = [&] { span_at(value) = span_at(owner); };
  const bool replaced = edit.replaces_all || span_at(value) == span_at(owner);
  if (!replaced) assign(shape, span_at(owner), checked_span(shape, value));
  if (shape.is_keyed()) return edit_keys(shape, span_at(owner), options, edit, ar);
  if (shape.form == Shape::Form::list) return edit_list(shape, span_at(owner), options, edit, ar);
  load_one(ar, {shape, owner, options});
}

/// As `kind_name`.
const char* name_of_item(const Shape& shape) {
  if (shape.form == Shape::Form::string) return "string";
  if (shape.form != Shape::Form::number || shape.number.count > 4) return "object";
  if (shape.number.count > 1) return "vector";
  if (shape.is_enum) return "enum";
  if (shape.number.kind == FieldKind::boolean) return "bool";
  if (shape.number.kind == FieldKind::real) return "float";
  return shape.number.kind == FieldKind::signed_integer ? "int" : "uint";
}

const Shape& held_by(const Shape& shape) {
  if (shape.form == Shape::Form::map) return *shape.item->members[1].shape;
  return shape.form > Shape::Form::string ? *shape.item : shape;
}

}  // namespace

void save_struct(BitOutputArchive& ar, const Shape& shape, const std::byte* at) {
  code_parts(ar, shape, const_cast<std::byte*>(at));
}

void load_struct(BitInputArchive& ar, const Shape& shape, std::byte* at) {
  code_parts(ar, shape, at);
}

ShapeCodec::ShapeCodec(const Shape& of, std::size_t to_owner)
    : ItemCodec{.save = save_field,
                .save_sample =
                    [](const ItemCodec& self, const FieldOptions& options, const ItemWriter& out) {
                      save_default(codec_of(self).shape, options, out);
                    },
                .apply = apply_to_field,
                .assign = [](const std::byte*, const FieldOptions&, std::byte*) { return false; },
                .ends_per_item = of.form == Shape::Form::map ? 2U : 1U,
                .key_name = of.form == Shape::Form::map ? name_of_item(*of.key().shape) : nullptr,
                .item_name = name_of_item(held_by(of)),
                .nullable = of.form == Shape::Form::optional},
      shape(of),
      owner_distance(to_owner) {}

FieldKind ShapeCodec::kind() const {
  if (shape.is_keyed()) return FieldKind::keyed;
  return shape.form == Shape::Form::list ? FieldKind::sequence : FieldKind::whole;
}

}  // namespace tickwire::c_api
