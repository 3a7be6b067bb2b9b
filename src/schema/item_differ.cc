#include "schema/item_differ.h"

#include <algorithm>
#include <optional>

namespace tickwire {
namespace {

/// How many items may have been put in or taken out at one place and still be found as such.
constexpr std::size_t kMaxSlip = 12;
/// The same where some were altered too, which has more cases to try.
constexpr std::size_t kMaxUnevenSlip = 4;
/// The same among keys. Those that have slipped further are found through a hash table.
constexpr std::size_t kMaxKeySlip = 4;

/// The most items, up to `most`, for which `same(count)` holds.
template <typename Same>
std::size_t longest(std::size_t most, Same same) {
  // Short steps first, for changes that lie close. Then nearly all bytes are compared in bulk.
  constexpr std::size_t kNear = 16;
  std::size_t found = 0;
  for (; found < std::min(most, kNear); ++found) {
    if (!same(found, found + 1)) return found;
  }
  for (std::size_t step = 256; step > 0; step /= 16) {
    while (found + step <= most && same(found, found + step)) found += step;
  }
  return found;
}

/// How many items, up to `most`, are the same from `i` and `j` on. An item says where it ends, so
/// the same bytes are the same items.
std::size_t same_from(const Items& was, std::size_t i, const Items& now, std::size_t j,
                      std::size_t most) {
  return longest(most, [&](std::size_t first, std::size_t end) {
    return equal_bytes(was.items(i + first, i + end), now.items(j + first, j + end));
  });
}

}  // namespace

std::span<const ItemDiffer::Run> ItemDiffer::compare(const Field& field, const Items& was,
                                                     const Items& now) {
  runs_.clear();
  const std::size_t common = std::min(was.count(), now.count());
  const std::size_t head = same_from(was, 0, now, 0, common);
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
    if (const std::size_t same = same_from(was, i, now, j, both); same > 0) {
      i += same;
      j += same;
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

// Keys mostly keep their order, so the two are walked side by side. What finds no partner that way
// is matched afterwards.
void ItemDiffer::compare_by_key(const Items& was, const Items& now, const Run& middle) {
  const std::size_t was_end = middle.was + middle.removed;
  const std::size_t now_end = middle.now + middle.added;
  const auto slip_at = [&](std::size_t i, std::size_t j) {
    if (i == was_end || j == now_end) return Run{i, was_end - i, j, now_end - j};
    for (std::size_t slip = 1; slip <= kMaxKeySlip; ++slip) {
      if (i + slip < was_end && equal_bytes(was.key(i + slip), now.key(j)))
        return Run{i, slip, j, 0};
      if (j + slip < now_end && equal_bytes(was.key(i), now.key(j + slip)))
        return Run{i, 0, j, slip};
    }
    return Run{i, 1, j, 1};
  };
  unmatched_.clear();
  for (std::size_t i = middle.was, j = middle.now; i < was_end || j < now_end;) {
    const std::size_t same = same_from(was, i, now, j, std::min(was_end - i, now_end - j));
    i += same;
    j += same;
    if (i < was_end && j < now_end && equal_bytes(was.key(i), now.key(j))) {
      runs_.push_back({i++, 1, j++, 1});
      continue;
    }
    const Run slip = slip_at(i, j);
    while (i < slip.was + slip.removed) unmatched_.push_back(static_cast<std::uint32_t>(i++));
    while (j < slip.now + slip.added) runs_.push_back({.now = j++, .added = 1});
  }
  if (!unmatched_.empty()) match_moved(was, now);
}

void ItemDiffer::match_moved(const Items& was, const Items& now) {
  const auto key_at = [&](std::uint32_t place) { return was.key(unmatched_[place]); };
  keys_.reset(unmatched_.size());
  for (std::uint32_t place = 0; place < unmatched_.size(); ++place)
    keys_.cell(key_at(place), key_at) = place;
  matched_.assign(unmatched_.size(), false);
  for (Run& run : runs_) {
    const std::uint32_t place =
        run.removed == 0 ? keys_.cell(now.key(run.now), key_at) : KeyTable::kFree;
    if (place == KeyTable::kFree) continue;
    matched_[place] = true;
    const std::size_t i = unmatched_[place];
    run = equal_bytes(was.item(i), now.item(run.now)) ? Run{} : Run{i, 1, run.now, 1};
  }
  std::erase_if(runs_, [](const Run& run) { return run.added == 0; });
  const std::ptrdiff_t kept = std::ssize(runs_);
  for (std::size_t place = 0; place < unmatched_.size(); ++place) {
    if (!matched_[place]) runs_.push_back({.was = unmatched_[place], .removed = 1});
  }
  std::rotate(runs_.begin(), runs_.begin() + kept, runs_.end());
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

}  // namespace tickwire
