#pragma once

// How the core, which has no templates, handles values of the user's types.

#include <cstddef>
#include <memory>
#include <new>
#include <typeinfo>

#include "tickwire/wire/archive.h"

namespace tickwire::detail {

/// Opens the untyped side of the public classes to the C interface.
struct Untyped;

/// Makes and ends values of a type that the core does not know. Its address identifies the type.
/// The functions get `self`, so that a type described at run time can derive from this.
struct ValueType {
  std::size_t size;
  std::size_t alignment;
  void (*constructor)(const ValueType& self, std::byte* at);
  void (*destructor)(const ValueType& self, std::byte* at);
  /// For errors. Null if the type was described at run time.
  const std::type_info* cpp_type = nullptr;

  void construct(std::byte* at) const { constructor(*this, at); }
  void destroy(std::byte* at) const { destructor(*this, at); }
};

template <typename T>
T& value_at(std::byte* at) {
  return *std::launder(reinterpret_cast<T*>(at));
}

template <typename T>
const T& value_at(const std::byte* at) {
  return *std::launder(reinterpret_cast<const T*>(at));
}

template <typename T>
const std::byte* bytes_of(const T& value) {
  return reinterpret_cast<const std::byte*>(std::addressof(value));
}

template <typename T, typename Member, typename Owner>
std::size_t offset_in(const T& object, Member Owner::* member) {
  return static_cast<std::size_t>(bytes_of(object.*member) - bytes_of(object));
}

template <typename T>
inline constexpr ValueType kValueType = {
    .size = sizeof(T),
    .alignment = alignof(T),
    .constructor = [](const ValueType&, std::byte* at) { new (at) T{}; },
    .destructor = [](const ValueType&, std::byte* at) { std::destroy_at(&value_at<T>(at)); },
    .cpp_type = &typeid(T),
};

/// A type that also goes through the bit archives.
struct MessageType {
  const ValueType* value;
  void (*saver)(const MessageType& self, BitOutputArchive& ar, const std::byte* at);
  void (*loader)(const MessageType& self, BitInputArchive& ar, std::byte* at);

  void save(BitOutputArchive& ar, const std::byte* at) const { saver(*this, ar, at); }
  void load(BitInputArchive& ar, std::byte* at) const { loader(*this, ar, at); }
};

/// A struct with no members needs no `serialize`.
template <typename T>
inline constexpr MessageType kMessageType = {
    .value = &kValueType<T>,
    .saver =
        [](const MessageType&, [[maybe_unused]] BitOutputArchive& ar,
           [[maybe_unused]] const std::byte* at) {
          if constexpr (!std::is_empty_v<T>) ar(value_at<T>(at));
        },
    .loader =
        [](const MessageType&, [[maybe_unused]] BitInputArchive& ar,
           [[maybe_unused]] std::byte* at) {
          if constexpr (!std::is_empty_v<T>) ar(value_at<T>(at));
        },
};

}  // namespace tickwire::detail
