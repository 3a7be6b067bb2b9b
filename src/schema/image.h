#pragma once

// Plain values, and vectors of them, as they lie in memory. Only for bytes that stay in the
// process.

#include <algorithm>
#include <span>
#include <vector>

#include "tickwire/wire/bits.h"

namespace tickwire::image {

template <typename T>
void append_one(std::vector<std::byte>& out, const T& value) {
  append_bytes(out, std::as_bytes(std::span(&value, 1)));
}

template <typename T>
void append_one(std::vector<std::byte>& out, const std::vector<T>& values) {
  append_varint(out, values.size());
  append_bytes(out, std::as_bytes(std::span(values)));
}

template <typename T>
void read_one(BitReader& in, T& value) {
  std::ranges::copy(in.take(sizeof value), reinterpret_cast<std::byte*>(&value));
}

template <typename T>
void read_one(BitReader& in, std::vector<T>& values) {
  values.resize(in.read_varint());
  std::ranges::copy(in.take(values.size() * sizeof(T)),
                    reinterpret_cast<std::byte*>(values.data()));
}

void append(std::vector<std::byte>& out, const auto&... values) { (append_one(out, values), ...); }
void read(BitReader& in, auto&... values) { (read_one(in, values), ...); }

}  // namespace tickwire::image
