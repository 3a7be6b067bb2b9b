#include "schema/known_items.h"

#include <algorithm>
#include <numeric>

namespace tickwire {
namespace {

/// Each takes time by the sequence's length to fold in, so this bounds the longest fold.
constexpr std::size_t kMostShiftsToFold = 64;

std::size_t grown_by(std::size_t size, std::ptrdiff_t more) {
  return static_cast<std::size_t>(std::max(static_cast<std::ptrdiff_t>(size) + more, {}));
}

}  // namespace

absl::Status KnownItems::save(const Field& field, const std::byte* object) {
  const std::size_t likely_size = size();
  forget_backlog();
  return items_.save(field, object, likely_size);
}

void KnownItems::set(const Items& items) {
  forget_backlog();
  items_ = items;
}

void KnownItems::read_image(BitReader& in) {
  forget_backlog();
  items_.read_image(in);
}

void KnownItems::forget_backlog() {
  if (backlog_ == nullptr) return;
  backlog_->log.clear();
  backlog_->shifts = 0;
}

std::size_t KnownItems::size() const {
  return grown_by(items_.bytes().size(), backlog_ == nullptr ? 0 : backlog_->log.added_bytes());
}

std::size_t KnownItems::count() const {
  return grown_by(items_.count(), backlog_ == nullptr ? 0 : backlog_->log.added_items());
}

void KnownItems::follow(const ItemLog& log) {
  if (backlog_ == nullptr) backlog_ = std::make_unique<Backlog>();
  std::size_t length = count();
  for (std::size_t place = 0; place < log.size() && !log.keyed(); ++place) {
    const LoggedItem change = log[place];
    if (change.event() == ItemEvent::added && change.index != length++) ++backlog_->shifts;
    if (change.event() == ItemEvent::removed && change.index != --length && change.index != 0)
      ++backlog_->shifts;
  }
  backlog_->log.add(log);
  if (backlog_->log.memory() > size() || backlog_->shifts > kMostShiftsToFold) get();
}

const Items& KnownItems::get() {
  if (backlog_ == nullptr || backlog_->log.size() == 0) return items_;
  backlog_->folded.clear_like(items_);
  backlog_->log.keyed() ? fold_keyed() : fold_sequence();
  std::swap(items_, backlog_->folded);
  forget_backlog();
  return items_;
}

void KnownItems::fold_keyed() {
  const ItemLog& log = backlog_->log;
  Items& folded = backlog_->folded;
  KeyTable& last = backlog_->keys;
  const auto key_of = [&](std::uint32_t place) { return log.key(place); };
  last.reset(log.size());
  for (std::uint32_t place = 0; place < log.size(); ++place)
    last.cell(log.key(place), key_of) = place;

  std::vector<std::uint32_t>& taken = backlog_->order;
  taken.assign(log.size(), 0);
  const auto take = [&](std::uint32_t place) {
    if (std::exchange(taken[place], 1) == 0 && !log[place].now.empty())
      folded.append(log[place].now, log.key(place).size());
  };
  // An item keeps its place, so that the next comparison finds it there.
  std::size_t first = 0;
  for (std::size_t i = 0; i < items_.count(); ++i) {
    const std::uint32_t place = last.cell(items_.key(i), key_of);
    if (place == KeyTable::kFree) continue;
    folded.append(items_, std::exchange(first, i + 1), i);
    take(place);
  }
  folded.append(items_, first, items_.count());
  for (std::uint32_t place = 0; place < log.size(); ++place)
    take(last.cell(log.key(place), key_of));
}

// The changes are made to a list of numbers: an old item's index, or past those a place in the log.
void KnownItems::fold_sequence() {
  const ItemLog& log = backlog_->log;
  const auto old = static_cast<std::uint32_t>(items_.count());
  std::vector<std::uint32_t>& order = backlog_->order;
  order.resize(old);
  std::iota(order.begin(), order.end(), 0U);
  std::size_t first = 0;
  for (std::uint32_t place = 0; place < log.size(); ++place) {
    const LoggedItem change = log[place];
    // Only a write that was never marked can have put an index out of range.
    if (first + change.index >= order.size() + (change.was.empty() ? 1 : 0)) continue;
    const auto at = order.begin() + static_cast<std::ptrdiff_t>(first + change.index);
    if (change.event() == ItemEvent::altered) {
      *at = old + place;
    } else if (change.event() == ItemEvent::added) {
      order.insert(at, old + place);
    } else if (change.index == 0) {
      ++first;
    } else {
      order.erase(at);
    }
  }
  for (std::size_t i = first; i < order.size();) {
    const std::uint32_t start = order[i++];
    if (start >= old) {
      backlog_->folded.append(log[start - old].now, 0);
      continue;
    }
    std::uint32_t end = start + 1;
    for (; i < order.size() && end < old && order[i] == end; ++i) ++end;
    backlog_->folded.append(items_, start, end);
  }
}

void WholeValue::append_journal(const Items* before, const ItemLog& log,
                                std::vector<std::byte>& out) {
  append_varint(out, before != nullptr ? 1 : 0);
  if (before != nullptr) before->append_image(out);
  log.append_image(out);
}

void WholeValue::assign(Bytes whole) {
  bytes_.assign(whole.begin(), whole.end());
  if (followed_ != nullptr) followed_->ahead = false;
}

void WholeValue::follow(Bytes journal) {
  if (followed_ == nullptr) followed_ = std::make_unique<Followed>();
  BitReader in(journal);
  if (in.read_varint() != 0) followed_->items.read_image(in);
  followed_->log.read_image(in);
  followed_->items.follow(followed_->log);
  followed_->ahead = true;
}

std::size_t WholeValue::size() const {
  if (followed_ == nullptr || !followed_->ahead) return bytes_.size();
  return std::max(followed_->items.size(), kLeastFollowed);
}

Bytes WholeValue::bytes() const {
  if (followed_ != nullptr && std::exchange(followed_->ahead, false)) {
    const Items& items = followed_->items.get();
    bytes_.clear();
    append_varint(bytes_, items.count());
    append_bytes(bytes_, items.bytes());
  }
  return bytes_;
}

}  // namespace tickwire
