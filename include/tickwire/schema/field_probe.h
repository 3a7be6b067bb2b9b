#pragma once

#include <array>
#include <cereal/types/base_class.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "tickwire/schema/item_codec.h"

namespace tickwire {

enum class FieldKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  real,
  rotation,
  pose,
  /// These three vary in size. A whole is sent again when it changes, such as a string or a value
  /// with its own `save` and `load`; of a sequence or a keyed collection, only the items that did.
  whole,
  sequence,
  keyed,
};

/// What a field holds: `count` items of one kind, of `size` bytes each.
struct FieldShape {
  FieldKind kind{};
  std::size_t size = 0;
  std::size_t count = 1;
  /// Set for the kinds that vary in size.
  const detail::ItemCodec* codec = nullptr;

  [[nodiscard]] bool varies() const { return codec != nullptr; }
};

namespace detail {

template <typename T>
constexpr FieldKind scalar_kind() {
  if constexpr (std::is_same_v<Number<T>, bool>) return FieldKind::boolean;
  if constexpr (std::is_floating_point_v<T>) return FieldKind::real;
  // Plain char is signed on some processors and not on others, and both ends must agree.
  const bool is_signed = std::is_signed_v<Number<T>> && !std::is_same_v<Number<T>, char>;
  return is_signed ? FieldKind::signed_integer : FieldKind::unsigned_integer;
}

/// Stands in for an archive in `serialize`, and shows a visitor each field it is given. The
/// visitor has `enter(name)`, `leave()` and `leaf(address, shape, options)`.
template <typename Visitor>
class FieldProbe {
 public:
  using is_loading = std::false_type;
  using is_saving = std::true_type;

  explicit FieldProbe(Visitor& visitor) : visitor_(visitor) {}

  template <typename... Members>
  FieldProbe& operator()(Members&&... members) {
    (field(name_in(members), value_in(members)), ...);
    return *this;
  }

  template <typename T>
  void visit(T& value) {
    field(SameLevel{}, value);
  }

  // It calls `serialize` itself: a compiler allows templates only some 900 levels of calls.
  template <typename Name, typename T, typename... Options>
  void field([[maybe_unused]] Name name, T& value, Options... given) {
    static_assert(!std::is_pointer_v<T> && !kIsShared<T>,
                  "a raw or shared pointer cannot be a field: use a value, an optional, a "
                  "unique_ptr, or a Reference to another entity");
    constexpr bool kEnters = !std::is_same_v<Name, SameLevel>;
    const FieldOptions outer = options_;
    (options_.set(given), ...);
    if constexpr (kEnters) visitor_.enter(name);
    if constexpr (Numeric<T>) {
      number(value);
    } else if constexpr (kIsArray<T>) {
      array(value);
    } else if constexpr (requires { value.serialize(*this); }) {
      value.serialize(*this);
    } else if constexpr (requires { cereal::access::member_serialize(*this, value); }) {
      cereal::access::member_serialize(*this, value);
    } else if constexpr (requires { serialize(*this, value); }) {
      serialize(*this, value);
    } else if constexpr (Keyed<T>) {
      varying(value, FieldKind::keyed);
    } else if constexpr (Sequence<T>) {
      varying(value, FieldKind::sequence);
    } else if constexpr (Nullable<T> || Saveable<T>) {
      varying(value, FieldKind::whole);
    } else {
      static_assert(sizeof(T) == 0,
                    "this type cannot be a field: give it a serialize function, or save and load, "
                    "as members or as free functions");
    }
    if constexpr (kEnters) visitor_.leave();
    options_ = outer;
  }

 private:
  /// In place of a name: the entity itself, or a base class.
  struct SameLevel {};

  template <typename T>
  void array(T& items) {
    if constexpr (ByteArray<T>) {
      if (!options_.range.declared()) return varying(items, FieldKind::whole);
    }
    for (auto& item : items) field(name_in(item), item);
  }

  template <typename T>
  void number(T& value) {
    if constexpr (Scalar<T>) {
      FieldOptions options = options_;
      if constexpr (requires { enum_range(T{}); }) {
        if (!options.range.declared()) options.range = enum_range(T{});
      }
      visitor_.leaf(reinterpret_cast<const std::byte*>(&value),
                    {.kind = scalar_kind<T>(), .size = sizeof(T)}, options);
    } else if constexpr (kIsVector<T> || kIsMatrix<T>) {
      using Part = typename T::value_type;
      constexpr std::size_t kParts = sizeof(T) / sizeof(Part);
      leaf(&value, {.kind = scalar_kind<Part>(), .size = sizeof(Part), .count = kParts});
    } else {
      const FieldKind kind = std::is_same_v<T, Pose> ? FieldKind::pose : FieldKind::rotation;
      leaf(&value, {.kind = kind, .size = sizeof(T)});
    }
  }

  template <typename T>
  void varying(T& value, FieldKind kind) {
    leaf(&value, {.kind = kind, .size = sizeof(T), .codec = &kItemCodec<T>});
  }

  template <typename T>
  static const char* name_in(T& /*value*/) {
    return nullptr;
  }
  template <typename T>
  static const char* name_in(cereal::NameValuePair<T>& pair) {
    return pair.name;
  }
  template <typename Base>
  static SameLevel name_in(cereal::base_class<Base>& /*base*/) {
    return {};
  }

  template <typename T>
  static T& value_in(T& value) {
    return value;
  }
  template <typename T>
  static auto& value_in(cereal::NameValuePair<T>& pair) {
    return pair.value;
  }
  template <typename Base>
  static Base& value_in(cereal::base_class<Base>& base) {
    return *base.base_ptr;
  }

  template <typename T>
  void leaf(const T* value, const FieldShape& shape) {
    visitor_.leaf(reinterpret_cast<const std::byte*>(value), shape, options_);
  }

  Visitor& visitor_;
  FieldOptions options_;
};

/// Sums up which members `serialize` names. For a well-behaved type it folds to a constant.
struct MemberDigest {
  const std::byte* object;
  std::uint64_t digest = 0;

  void enter(const char* /*name*/) {}
  void leave() {}
  void leaf(const std::byte* address, const FieldShape& /*shape*/,
            const FieldOptions& /*options*/) {
    const auto offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(object);
    digest = (digest * 1000003) + offset + 1;
  }
};

}  // namespace detail
}  // namespace tickwire
