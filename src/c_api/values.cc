#include "c_api/values.h"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <bit>

#include "c_api/boundary.h"
#include "schema/scalar_type.h"

namespace tickwire::c_api {
namespace {

static_assert(sizeof(Span) == sizeof(tw_list) && sizeof(Span) == sizeof(tw_string));

/// Far more than can be sent. A count beyond it was never set.
constexpr std::size_t kMaxSpanBytes = std::size_t{1} << 30U;

/// Stands before the items of an owned span. A zero byte follows them, for strings.
struct alignas(16) BlockHead {
  std::size_t capacity = 0;
};

/// What empty spans share, so that no string is null. It is never written.
constinit std::array<BlockHead, 2> no_block{};

std::byte* no_items() { return reinterpret_cast<std::byte*>(&no_block[1]); }

std::size_t capacity_of(const std::byte* items) {
  return items == nullptr ? 0 : detail::value_at<BlockHead>(items - sizeof(BlockHead)).capacity;
}

std::byte* new_block(std::size_t capacity) {
  if (capacity == 0) return no_items();
  auto* head = new (::operator new(sizeof(BlockHead) + capacity + 1)) BlockHead{capacity};
  return reinterpret_cast<std::byte*>(head + 1);
}

void free_block(std::byte* items) {
  if (capacity_of(items) != 0) ::operator delete(items - sizeof(BlockHead));
}

/// Makes room for `size` bytes, of which the first are then `content`.
void refill(Span& owned, Bytes content, std::size_t size) {
  const std::size_t capacity = capacity_of(owned.data);
  const bool fits = owned.data != nullptr && size <= capacity;
  std::byte* items = fits ? owned.data : new_block(std::max(size, capacity + (capacity / 2)));
  if (!content.empty() && content.data() != items) {
    std::memmove(items, content.data(), content.size());
  }
  if (!fits) free_block(std::exchange(owned.data, items));
}

void set_count(const Shape& item, Span& owned, std::size_t count) {
  owned.count = count;
  if (owned.data != no_items()) *owned.at(item, count) = std::byte{0};
}

/// Compares the items of a set or a map.
struct KeyOrder {
  Shape::Place key;

  bool operator()(const std::byte* a, const std::byte* b) const {
    a += key.offset;
    b += key.offset;
    if (key.shape->is_span()) {
      return std::ranges::lexicographical_compare(
          detail::value_at<Span>(a).bytes(*key.shape->item),
          detail::value_at<Span>(b).bytes(*key.shape->item));
    }
    bool less = false;
    with_scalar_type(key.shape->number, [&]<typename T>(T) {
      less = detail::value_at<T>(a) < detail::value_at<T>(b);
    });
    return less;
  }
};

std::vector<std::byte*> items_in(const Shape& item, Span span) {
  std::vector<std::byte*> items(span.count);
  for (std::size_t i = 0; i < span.count; ++i) items[i] = span.at(item, i);
  return items;
}

}  // namespace

Span checked_span(const Shape& shape, const std::byte* at) {
  const Span span = detail::value_at<Span>(at);
  const char* what = shape.form == Shape::Form::string ? "a tw_string of " : "a tw_list of ";
  if (span.data == nullptr && span.count != 0) refuse(what, span.count, " items points to null");
  if (span.count > kMaxSpanBytes / shape.item->bytes) refuse(what, span.count, " is over 1 GiB");
  if (shape.form == Shape::Form::optional && span.count > 1) {
    refuse("an optional has ", span.count, " items: give none or one");
  }
  return span;
}

void mend_rotations(const Shape& shape, std::byte* at) {
  for (const std::size_t offset : shape.rotations) {
    auto& rotation = detail::value_at<glm::quat>(at + offset);
    if (rotation == glm::quat(0, 0, 0, 0)) rotation.w = 1;
  }
}

void clone(const Shape& shape, const std::byte* from, std::byte* to) {
  std::memmove(to, from, shape.bytes);
  mend_rotations(shape, to);
  for (const Shape::Place& span : shape.spans) span_at(to + span.offset) = {};
  for (const auto& [offset, span] : shape.spans) {
    assign(*span, span_at(to + offset), checked_span(*span, from + offset));
  }
}

void destroy(const Shape& shape, std::byte* at) noexcept {
  for (const Shape::Place& span : shape.spans) release(*span.shape, span_at(at + span.offset));
}

void release(const Shape& shape, Span& owned) noexcept {
  const Shape& item = *shape.item;
  for (std::size_t i = 0; i < owned.count && !item.spans.empty(); ++i) {
    destroy(item, owned.at(item, i));
  }
  free_block(std::exchange(owned, {}).data);
}

void assign(const Shape& shape, Span& owned, Span from) {
  const Shape& item = *shape.item;
  const Bytes bytes = from.bytes(item);
  if (item.spans.empty() && item.rotations.empty()) {
    refill(owned, bytes, bytes.size());
    set_count(item, owned, from.count);
  } else {
    // The new items may point into the old ones, which therefore go last.
    Span other{.data = new_block(bytes.size())};
    const absl::Cleanup drop = [&] { release(shape, other); };
    for (std::size_t i = 0; i < from.count; ++i) {
      ++other.count;
      clone(item, from.at(item, i), other.at(item, i));
    }
    std::swap(owned, other);
  }
  if (shape.is_keyed()) settle_keys(shape, owned);
}

void splice(const Shape& shape, Span& owned, std::size_t at, std::size_t removed,
            std::size_t added) {
  const Shape& item = *shape.item;
  const std::size_t after = owned.count - at - removed;
  refill(owned, owned.bytes(item), (at + added + after) * item.bytes);
  for (std::size_t i = 0; i < removed && !item.spans.empty(); ++i) {
    destroy(item, owned.at(item, at + i));
  }
  if (added != removed) {
    std::memmove(owned.at(item, at + added), owned.at(item, at + removed), after * item.bytes);
  }
  std::memset(owned.at(item, at), 0, added * item.bytes);
  set_count(item, owned, at + added + after);
  for (std::size_t i = 0; i < added && item.form != Shape::Form::number; ++i) {
    clone(item, item.prototype.data(), owned.at(item, at + i));
  }
}

void settle_keys(const Shape& shape, Span& owned, Span unwanted) {
  const Shape& item = *shape.item;
  const KeyOrder before{shape.key()};
  std::size_t in_order = 1;
  while (in_order < owned.count && before(owned.at(item, in_order - 1), owned.at(item, in_order))) {
    ++in_order;
  }
  if (owned.count == 0 || (in_order == owned.count && unwanted.count == 0)) return;

  // Items with one key keep their order, which is that of their addresses.
  const auto earlier = [&](const std::byte* a, const std::byte* b) {
    return before(a, b) || (!before(b, a) && a < b);
  };
  std::vector<std::byte*> found = items_in(item, owned);
  const auto rest = found.begin() + static_cast<std::ptrdiff_t>(in_order);
  std::sort(rest, found.end(), earlier);
  std::vector<std::byte*> order(found.size());
  std::merge(found.begin(), rest, rest, found.end(), order.begin(), earlier);
  const std::vector<std::byte*> dropped = items_in(item, unwanted);
  Span kept{.data = new_block(owned.bytes(item).size())};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const bool replaced = i + 1 < order.size() && !before(order[i], order[i + 1]);
    if (replaced || std::binary_search(dropped.begin(), dropped.end(), order[i], before)) {
      destroy(item, order[i]);
    } else {
      std::memcpy(kept.at(item, kept.count++), order[i], item.bytes);
    }
  }
  free_block(std::exchange(owned, kept).data);
}

void put_keys(const Shape& shape, Span& owned, Span& fresh) {
  const Shape& item = *shape.item;
  const KeyOrder before{shape.key()};
  const std::size_t settled = owned.count;
  if (settled == 0) {
    std::swap(owned, fresh);
    return settle_keys(shape, owned);
  }
  for (std::size_t i = 0; i < fresh.count; ++i) {
    std::byte* const entry = fresh.at(item, i);
    std::size_t place = 0;
    for (std::size_t step = std::bit_floor(settled); step > 0; step /= 2) {
      if (place + step <= settled && before(owned.at(item, place + step - 1), entry)) place += step;
    }
    if (place == settled || before(entry, owned.at(item, place))) {
      place = owned.count;
      splice(shape, owned, place, 0, 1);
    }
    std::swap_ranges(entry, entry + item.bytes, owned.at(item, place));
  }
  if (owned.count != settled) settle_keys(shape, owned);
}

}  // namespace tickwire::c_api
