#pragma once

// The memory of values that a `Shape` describes. A value that the library made owns what its spans
// point to, and one of all zeros is such a value. A caller's value is only ever read.

#include "c_api/shape.h"

namespace tickwire::c_api {

/// A `tw_string` or a `tw_list`.
struct Span {
  std::byte* data = nullptr;
  std::size_t count = 0;

  [[nodiscard]] std::byte* at(const Shape& item, std::size_t index) const {
    return data + (index * item.bytes);
  }
  [[nodiscard]] MutableBytes bytes(const Shape& item) const { return {data, count * item.bytes}; }

  friend bool operator==(const Span&, const Span&) = default;
};

inline Span& span_at(std::byte* at) { return detail::value_at<Span>(at); }

/// A span that may be a caller's. Throws `Failure` for one that cannot be right.
Span checked_span(const Shape& shape, const std::byte* at);

/// Copies a value into memory that owns nothing. After an exception, `to` is still a value.
void clone(const Shape& shape, const std::byte* from, std::byte* to);
/// Leaves its spans empty.
void destroy(const Shape& shape, std::byte* at) noexcept;
/// Turns each rotation that is all zeros into the identity.
void mend_rotations(const Shape& shape, std::byte* at);

// For these, `shape` is that of the span.

void release(const Shape& shape, Span& owned) noexcept;
/// `from` may point into `owned`.
void assign(const Shape& shape, Span& owned, Span from);
/// Replaces `removed` items from `at` on with `added` default ones.
void splice(const Shape& shape, Span& owned, std::size_t at, std::size_t removed,
            std::size_t added);
/// Orders a set or a map, keeps the last item of each key, and drops those whose key is in
/// `unwanted`, which must be in order.
void settle_keys(const Shape& shape, Span& owned, Span unwanted = {});
/// Moves the items of `fresh` into a set or a map that is in order, and leaves it those that they
/// replace. Only a new key costs time for every item.
void put_keys(const Shape& shape, Span& owned, Span& fresh);

}  // namespace tickwire::c_api
