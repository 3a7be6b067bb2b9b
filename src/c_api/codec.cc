#include "c_api/codec.h"

#include <absl/cleanup/cleanup.h>

#include "c_api/struct_codec.h"

namespace tickwire::c_api {
namespace {

using detail::ItemEdit;
using detail::ItemWriter;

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
