#pragma once

// Saves and loads a value that a `Shape` describes, bit for bit as cereal does the C++ type that it
// stands for.

#include "c_api/values.h"
#include "schema/scalar_type.h"
#include "tickwire/world/entity.h"
#include "tickwire/world/input.h"

namespace tickwire::c_api {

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

inline std::size_t admit_items(BitInputArchive& ar, const Shape& shape, std::uint64_t count) {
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

/// As `detail::outline_absent`. No shape holds itself.
inline void outline_absent(BitOutputArchive& ar, const Shape& shape) {
  ar.outline_absent(nullptr, [&](BitOutputArchive& inner) {
    shape.form == Shape::Form::optional ? inner.bits().write_bit(false)
                                        : inner.bits().write_varint(1);
    code_run(inner, *shape.item, {const_cast<std::byte*>(shape.item->prototype.data()), 1});
  });
}

template <typename Archive>
void code_parts(Archive& ar, const Shape& shape, std::byte* at) {
  if constexpr (!kLoads<Archive>) {
    if (ar.outlines_absent && shape.is_span() && span_at(at).count == 0) outline_absent(ar, shape);
  }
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

}  // namespace tickwire::c_api
