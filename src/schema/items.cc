#include "schema/items.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "schema/boxed.h"

namespace tickwire {
namespace {

using detail::ItemEdit;

/// Each edit that changes a sequence's length moves the items after it, so few may come together.
constexpr std::size_t kMaxShiftingEdits = 64;

/// How many items may have been put in or taken out at one place and still be found as such.
constexpr std::size_t kMaxSlip = 12;
/// The same where some were altered too, which has more cases to try.
constexpr std::size_t kMaxUnevenSlip = 4;

/// Items that are mostly null take far more memory than bytes.
constexpr std::size_t kServerMemoryBytes = std::size_t{256} << 20U;

bool equal_bytes(Bytes a, Bytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

bool sorts_before(Bytes a, Bytes b) { return std::ranges::lexicographical_compare(a, b); }

/// The most items, up to `most`, for which `same(count)` holds.
template <typename Same>
std::size_t longest(std::size_t most, Same same) {
  std::size_t found = 0;
  // Long steps first, so that nearly all the bytes are compared in bulk.
  for (std::size_t step = 256; step > 0; step /= 16) {
    while (found + step <= most && same(found, found + step)) found += step;
  }
  return found;
}

void append_edit(std::vector<std::byte>& out, const ItemEdit& edit) {
  for (const std::size_t number : {edit.at, edit.removed, edit.added}) append_varint(out, number);
}

}  // namespace

absl::Status save_into(std::vector<std::byte>& bytes, std::size_t limit,
                       absl::FunctionRef<void(BitOutputArchive&)> save) {
  for (std::size_t room = bytes.size() + 64;;) {
    bytes.resize(room);
    BitOutputArchive ar(bytes);
    try {
      save(ar);
    } catch (...) {
      return current_exception_status("its save function");
    }
    const std::size_t size = ar.bits().byte_count();
    if (ar.error() != WireError::none) return ar.status();
    if (size > limit) {
      return absl::InvalidArgumentError(
          absl::StrCat("it takes ", size, " bytes, and the limit is ", limit));
    }
    if (size <= room) {
      bytes.resize(ar.bits().finish().size());
      return absl::OkStatus();
    }
    room = size + (size / 8);
  }
}

absl::Status load_from(Bytes bytes, absl::FunctionRef<void(BitInputArchive&)> load) {
  BitInputArchive ar(bytes);
  try {
    load(ar);
  } catch (...) {
    return absl::InvalidArgumentError(current_exception_status("its load function").message());
  }
  return ar.finish();
}

absl::StatusOr<std::size_t> sample_size(const Field& field, std::vector<std::string>* outline,
                                        std::size_t* key_size) {
  if (!field.shape.varies()) return 0;
  std::vector<std::byte> bytes;
  std::vector<std::uint32_t> ends;
  absl::Status status = save_into(bytes, kMaxValueBytes, [&](BitOutputArchive& ar) {
    ar.clamps = true;
    ends.clear();
    if (outline != nullptr) outline->clear();
    ar.outline = outline;
    field.shape.codec->save_sample(*field.shape.codec, field.options, {ar, ends});
  });
  if (!status.ok()) return status;
  if (key_size != nullptr) *key_size = field.shape.codec->key_name == nullptr ? 0 : ends.front();
  return bytes.size();
}

std::size_t default_size(const detail::MessageType& type, std::vector<std::string>& outline) {
  const Boxed value(*type.value);
  std::vector<std::byte> bytes;
  const absl::Status status = save_into(bytes, kMaxValueBytes, [&](BitOutputArchive& ar) {
    ar.clamps = true;
    outline.clear();
    ar.outline = &outline;
    type.save(ar, value.get());
  });
  return status.ok() ? bytes.size() : 0;
}

absl::Status Items::save(const Field& field, const std::byte* object, std::size_t likely_size) {
  bytes_.resize(likely_size);
  stride_ = field.shape.codec->ends_per_item;
  return save_into(bytes_, kMaxValueBytes, [&](BitOutputArchive& ar) {
    ar.clamps = true;
    ends_.clear();
    field.shape.codec->save(*field.shape.codec, object + field.offset, field.options, {ar, ends_});
    clamped_ = ar.clamped;
  });
}

void Items::append_whole(const Field& field, std::vector<std::byte>& out) const {
  if (field.shape.kind != FieldKind::whole) append_varint(out, count());
  append_bytes(out, bytes_);
}

std::span<const ItemDiffer::Run> ItemDiffer::compare(const Field& field, const Items& was,
                                                     const Items& now) {
  runs_.clear();
  // An item says where it ends, so the same bytes are the same items.
  const std::size_t common = std::min(was.count(), now.count());
  const std::size_t head = longest(common, [&](std::size_t first, std::size_t end) {
    return equal_bytes(was.items(first, end), now.items(first, end));
  });
  const std::size_t tail = longest(common - head, [&](std::size_t first, std::size_t end) {
    return equal_bytes(was.items(was.count() - end, was.count() - first),
                       now.items(now.count() - end, now.count() - first));
  });
  const Run middle{.was = head,
                   .removed = was.count() - head - tail,
                   .now = head,
                   .added = now.count() - head - tail};
  if (field.shape.kind == FieldKind::keyed) {
    compare_by_key(was, now, middle);
  } else {
    compare_in_order(was, now, middle);
  }
  return runs_;
}

// At a difference it looks for the nearest place where two items in a row agree again.
void ItemDiffer::compare_in_order(const Items& was, const Items& now, const Run& middle) {
  const std::size_t was_end = middle.was + middle.removed;
  const std::size_t now_end = middle.now + middle.added;
  const auto agree = [&](std::size_t i, std::size_t j) {
    if (i > was_end || j > now_end) return false;
    const std::size_t count = std::min({std::size_t{2}, was_end - i, now_end - j});
    return count == 0 ? i == was_end && j == now_end
                      : equal_bytes(was.items(i, i + count), now.items(j, j + count));
  };
  const auto slip_at = [&](std::size_t i, std::size_t j) -> std::optional<Run> {
    for (std::size_t slip = 1; slip <= kMaxSlip; ++slip) {
      for (const Run run : {Run{i, slip, j, slip}, Run{i, slip, j, 0}, Run{i, 0, j, slip}}) {
        if (agree(i + run.removed, j + run.added)) return run;
      }
      for (std::size_t fewer = 1; fewer < slip && slip <= kMaxUnevenSlip; ++fewer) {
        for (const Run run : {Run{i, slip, j, fewer}, Run{i, fewer, j, slip}}) {
          if (agree(i + run.removed, j + run.added)) return run;
        }
      }
    }
    // One long stretch may account for the whole difference in length.
    const std::size_t both = std::min(was_end - i, now_end - j);
    const Run rest{i, was_end - i - both, j, now_end - j - both};
    if (rest.removed + rest.added > 0 && agree(i + rest.removed, j + rest.added)) return rest;
    return std::nullopt;
  };
  std::size_t i = middle.was;
  std::size_t j = middle.now;
  while (i < was_end || j < now_end) {
    const std::size_t both = std::min(was_end - i, now_end - j);
    if (both > 0 && equal_bytes(was.item(i), now.item(j))) {
      ++i, ++j;
      continue;
    }
    const std::size_t step = std::min(both, kMaxSlip);
    const Run run = both == 0 ? Run{i, was_end - i, j, now_end - j}
                              : slip_at(i, j).value_or(Run{i, step, j, step});
    runs_.push_back(run);
    i += run.removed;
    j += run.added;
  }
}

void ItemDiffer::compare_by_key(const Items& was, const Items& now, const Run& middle) {
  const auto sort = [](const Items& items, std::size_t first, std::size_t count,
                       std::vector<std::uint32_t>& order) {
    order.resize(count);
    std::iota(order.begin(), order.end(), static_cast<std::uint32_t>(first));
    std::ranges::sort(order, sorts_before, [&](std::uint32_t i) { return items.key(i); });
  };
  sort(was, middle.was, middle.removed, was_order_);
  sort(now, middle.now, middle.added, now_order_);
  auto i = was_order_.begin();
  auto j = now_order_.begin();
  while (i != was_order_.end() || j != now_order_.end()) {
    if (j == now_order_.end() ||
        (i != was_order_.end() && sorts_before(was.key(*i), now.key(*j)))) {
      runs_.push_back({.was = *i++, .removed = 1});
    } else if (i == was_order_.end() || sorts_before(now.key(*j), was.key(*i))) {
      runs_.push_back({.now = *j++, .added = 1});
    } else {
      if (!equal_bytes(was.item(*i), now.item(*j))) runs_.push_back({*i, 1, *j, 1});
      ++i, ++j;
    }
  }
}

bool ItemDiffer::append_edits(const Field& field, const Items& was, const Items& now,
                              std::vector<std::byte>& out) const {
  const std::size_t start = out.size();
  const auto count = [&](auto test) {
    return static_cast<std::size_t>(std::ranges::count_if(runs_, test));
  };
  if (field.shape.kind == FieldKind::keyed) {
    const std::size_t removed = count([](const Run& run) { return run.added == 0; });
    append_edit(out, {.removed = removed, .added = runs_.size() - removed});
    for (const Run& run : runs_) {
      if (run.added == 0) append_bytes(out, was.key(run.was));
    }
    for (const Run& run : runs_) append_bytes(out, now.items(run.now, run.now + run.added));
  } else if (field.shape.kind == FieldKind::sequence &&
             count([](const Run& run) { return run.added != run.removed; }) <= kMaxShiftingEdits) {
    for (const Run& run : runs_) {
      append_edit(out, {.at = run.now, .removed = run.removed, .added = run.added});
      append_bytes(out, now.items(run.now, run.now + run.added));
    }
  }
  if (out.size() - start >= now.bytes().size()) out.resize(start);
  return out.size() > start;
}

absl::Status apply_whole(const Field& field, Bytes whole, Source source, std::byte* object) {
  return load_from(whole, [&](BitInputArchive& ar) {
    if (source == Source::server) ar.allow_memory(kServerMemoryBytes);
    const bool counted = field.shape.kind != FieldKind::whole;
    const ItemEdit edit{.added = counted ? ar.bits().read_varint() : 1, .replaces_all = true};
    field.shape.codec->apply(*field.shape.codec, object + field.offset, field.options, edit, ar);
  });
}

absl::Status apply_edits(const Field& field, Bytes edits, Source source, std::byte* object) {
  return load_from(edits, [&](BitInputArchive& ar) {
    if (source == Source::server) ar.allow_memory(kServerMemoryBytes);
    for (std::size_t shifting = 0; ar.bits().bits_left() > 0;) {
      BitReader& in = ar.bits();
      const ItemEdit edit{in.read_varint(), in.read_varint(), in.read_varint()};
      shifting += edit.added != edit.removed ? 1 : 0;
      if (shifting > kMaxShiftingEdits) return ar.fail(WireError::out_of_range);
      field.shape.codec->apply(*field.shape.codec, object + field.offset, field.options, edit, ar);
    }
  });
}

}  // namespace tickwire
