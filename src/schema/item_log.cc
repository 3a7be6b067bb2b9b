#include "schema/item_log.h"

#include <algorithm>

#include "schema/image.h"

namespace tickwire {
namespace detail {

void log_item(ItemLog& log, ItemEvent event, std::size_t index, const std::byte* item) {
  log.note(event, index, item);
}

void ItemLog::reset(const Field& field) {
  field_ = &field;
  keyed_ = field.shape.kind == FieldKind::keyed;
  clear();
}

void ItemLog::clear() {
  entries_.clear();
  bytes_.clear();
  added_bytes_ = added_items_ = 0;
  status_ = absl::OkStatus();
  clamped_ = open = false;
}

void ItemLog::note(ItemEvent event, std::size_t index, const std::byte* item) {
  if (status_.ok()) status_ = saved_.save_one(*field_, item);
  if (!status_.ok()) return;
  clamped_ |= saved_.clamped();
  if (event == ItemEvent::altered) return replace_removed(saved_.bytes());
  LoggedItem change{.index = index};
  (event == ItemEvent::added ? change.now : change.was) = saved_.bytes();
  push(change, saved_.key(0).size());
}

void ItemLog::push(const LoggedItem& change, std::size_t key_size) {
  const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
  entries_.push_back({narrow(change.index), narrow(bytes_.size()), narrow(key_size),
                      narrow(change.was.size()), narrow(change.now.size())});
  append_bytes(bytes_, change.was);
  append_bytes(bytes_, change.now);
  added_bytes_ += std::ssize(change.now) - std::ssize(change.was);
  added_items_ += (change.was.empty() ? 1 : 0) - (change.now.empty() ? 1 : 0);
}

void ItemLog::replace_removed(Bytes item) {
  added_bytes_ += std::ssize(item);
  ++added_items_;
  if (equal_bytes((*this)[size() - 1].was, item)) {
    bytes_.resize(entries_.back().offset);
    entries_.pop_back();
  } else {
    append_bytes(bytes_, item);
    entries_.back().now_size = static_cast<std::uint32_t>(item.size());
  }
}

void ItemLog::add(std::span<const ItemDiffer::Run> runs, const Items& was, const Items& now) {
  for (const ItemDiffer::Run& run : runs) {
    for (std::size_t i = 0; i < std::max(run.removed, run.added); ++i) {
      const LoggedItem change{.index = run.now + std::min(i, run.added),
                              .was = i < run.removed ? was.item(run.was + i) : Bytes(),
                              .now = i < run.added ? now.item(run.now + i) : Bytes()};
      if (equal_bytes(change.was, change.now)) continue;
      push(change, (i < run.added ? now.key(run.now + i) : was.key(run.was + i)).size());
    }
  }
}

void ItemLog::add(const ItemLog& later) {
  keyed_ = later.keyed_;
  for (std::size_t place = 0; place < later.size() && status_.ok(); ++place)
    push(later[place], later.entries_[place].key_size);
  fail(later.status_);
  clamped_ |= later.clamped_;
}

LoggedItem ItemLog::operator[](std::size_t place) const {
  const Entry& entry = entries_[place];
  const Bytes both = Bytes(bytes_).subspan(entry.offset);
  return {entry.index, both.first(entry.was_size), both.subspan(entry.was_size, entry.now_size)};
}

Bytes ItemLog::key(std::size_t place) const {
  const Entry& entry = entries_[place];
  if (keyed_) return Bytes(bytes_).subspan(entry.offset, entry.key_size);
  return std::as_bytes(std::span(&entry.index, 1));
}

void ItemLog::append_image(std::vector<std::byte>& out) const {
  image::append(out, entries_, bytes_, added_bytes_, added_items_, keyed_);
}

void ItemLog::read_image(BitReader& in) {
  image::read(in, entries_, bytes_, added_bytes_, added_items_, keyed_);
}

}  // namespace detail

void LogEditor::find_net(const ItemLog& log, std::size_t first, std::size_t end) {
  net_.clear();
  keys_.reset(end - first);
  const auto key_of = [&](std::uint32_t item) { return log.key(net_[item].first); };
  for (auto place = static_cast<std::uint32_t>(first); place < end; ++place) {
    std::uint32_t& item = keys_.cell(log.key(place), key_of);
    if (item == KeyTable::kFree) {
      item = static_cast<std::uint32_t>(net_.size());
      net_.push_back({.first = place});
    }
    net_[item].last = place;
  }
  std::erase_if(net_,
                [&](Ends item) { return equal_bytes(log[item.first].was, log[item.last].now); });
}

bool LogEditor::append_edits(const ItemLog& log, std::vector<std::byte>& out) {
  if (log.keyed()) {
    append_keyed(log, out);
    return true;
  }
  shifts_ = 0;
  for (std::size_t place = 0; place < log.size();) {
    // An index means the same item for as long as none is added or removed.
    const std::size_t first = place;
    while (place < log.size() && log[place].event() == ItemEvent::altered) ++place;
    find_net(log, first, place);
    for (const Ends item : net_) gather(log[item.last], out);
    if (place < log.size()) gather(log[place++], out);
  }
  flush(out);
  return shifts_ <= kMaxShiftingEdits;
}

void LogEditor::append_keyed(const ItemLog& log, std::vector<std::byte>& out) {
  find_net(log, 0, log.size());
  if (net_.empty()) return;
  const auto goes = [&](Ends item) { return log[item.last].now.empty(); };
  const auto removed = static_cast<std::size_t>(std::ranges::count_if(net_, goes));
  append_edit(out, {.removed = removed, .added = net_.size() - removed});
  for (const Ends item : net_) {
    if (goes(item)) append_bytes(out, log.key(item.last));
  }
  for (const Ends item : net_) append_bytes(out, log[item.last].now);
}

void LogEditor::gather(const LoggedItem& change, std::vector<std::byte>& out) {
  const bool removes = change.now.empty();
  if (removes && edit_.added > 0 && change.index + 1 == edit_.at + edit_.added) {
    --edit_.added;
    added_.resize(added_.size() - std::min(added_.size(), change.was.size()));
    return;
  }
  if (removes && change.index == 0 && edit_.at > 1) {
    ++dropped_;
    --edit_.at;
    return;
  }
  if (removes && change.index + 1 == edit_.at) {
    --edit_.at;
  } else if (change.index != edit_.at + edit_.added) {
    flush(out);
    edit_.at = change.index;
  }
  if (!change.was.empty()) ++edit_.removed;
  if (!change.now.empty()) ++edit_.added;
  append_bytes(added_, change.now);
}

void LogEditor::flush(std::vector<std::byte>& out) {
  if (dropped_ != 0) {
    append_edit(out, {.removed = std::exchange(dropped_, 0)});
    ++shifts_;
  }
  if (edit_.removed + edit_.added != 0) append_edit(out, edit_);
  if (edit_.removed != edit_.added) ++shifts_;
  append_bytes(out, added_);
  added_.clear();
  edit_ = {};
}

}  // namespace tickwire
