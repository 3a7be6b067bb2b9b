#include "transport/lane.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tickwire::transport {
namespace {

constexpr std::size_t kSmallestBuffer = 64;
constexpr std::size_t kSpareBytesPerSize = std::size_t{4} << 20U;
/// An unreliable message is given up when one this far ahead of it arrives.
constexpr std::uint32_t kUnreliableSpan = 16;

LaneLimits limits_for(Delivery delivery, LaneLimits limits) {
  if (!is_reliable(delivery)) {
    limits.max_message = std::min<std::uint32_t>(limits.max_message, kMaxUnreliableBytes);
  }
  return limits;
}

bool precedes(std::uint32_t sequence, std::uint32_t other) {
  return static_cast<std::int32_t>(sequence - other) < 0;
}

}  // namespace

Buffer BufferPool::take(std::size_t size) {
  Buffer buffer;
  const std::size_t capacity = std::bit_ceil(std::max(size, kSmallestBuffer));
  const auto rank = static_cast<std::size_t>(std::countr_zero(capacity / kSmallestBuffer));
  if (rank >= spare_.size()) return buffer;
  if (!spare_[rank].empty()) {
    buffer = std::move(spare_[rank].back());
    spare_[rank].pop_back();
  }
  buffer.reserve(capacity);
  return buffer;
}

Buffer BufferPool::copy(Bytes bytes) {
  Buffer buffer = take(bytes.size());
  buffer.assign(bytes.begin(), bytes.end());
  return buffer;
}

void BufferPool::give(Buffer buffer) {
  const std::size_t capacity = buffer.capacity();
  if (capacity < kSmallestBuffer || !std::has_single_bit(capacity)) return;
  const auto rank = static_cast<std::size_t>(std::countr_zero(capacity / kSmallestBuffer));
  if (rank >= spare_.size() || spare_[rank].size() * capacity >= kSpareBytesPerSize) return;
  buffer.clear();
  spare_[rank].push_back(std::move(buffer));
}

void Account::move_to(BufferPool* pool, std::size_t* total) {
  if (total_ != nullptr) *total_ -= held_;
  if (total != nullptr) *total += held_;
  pool_ = pool;
  total_ = total;
}

void Account::open(std::size_t size) {
  held_ += size + kMessageCost;
  *total_ += size + kMessageCost;
}

void Account::close(std::size_t size, Buffer spare) {
  held_ -= size + kMessageCost;
  *total_ -= size + kMessageCost;
  pool_->give(std::move(spare));
}

Outbox::Outbox(Delivery delivery, LaneLimits limits, Account& account)
    : account_(&account),
      delivery_(delivery),
      max_message_(limits_for(delivery, limits).max_message),
      limit_(is_reliable(delivery) ? limits.window : UINT64_MAX) {}

void Outbox::push(Bytes message) {
  // One that has begun to leave is finished first, or a fast writer might never complete any.
  const std::size_t begun = next_ - first_ + (next_index_ > 0 ? 1 : 0);
  if (delivery_ == Delivery::latest && entries_.size() > begun) {
    Buffer& stale = entries_[begun].bytes;
    const std::size_t size = stale.size();
    backlog_ -= size + kMessageCost;
    account_->close(size, std::move(stale));
    ++account_->superseded;
  } else {
    entries_.push({});
  }
  Entry& entry = entries_[entries_.size() - 1];
  account_->open(message.size());
  entry = {account_->pool().copy(message), fragment_count(message.size())};
  backlog_ += message.size() + kMessageCost;
}

Fragment Outbox::fragment(std::uint32_t sequence, std::uint16_t index) const {
  const Bytes message = entries_[sequence - first_].bytes;
  const Bytes rest = message.subspan(index * kFragmentBytes);
  return {sequence, static_cast<std::uint32_t>(message.size()), index,
          rest.first(std::min(rest.size(), kFragmentBytes))};
}

std::optional<Fragment> Outbox::peek() const {
  if (!lost_.empty()) return fragment(lost_[0].sequence, lost_[0].index);
  const std::uint32_t offset = next_ - first_;
  if (offset == entries_.size()) return std::nullopt;
  if (next_index_ == 0 && (offset >= kMessageSpan || started_ >= limit_)) return std::nullopt;
  return fragment(next_, next_index_);
}

void Outbox::advance() {
  if (!lost_.empty()) {
    lost_.pop();
    return;
  }
  while (delivery_ == Delivery::latest && first_ != next_) retire_first();
  const std::size_t size = entries_[next_ - first_].bytes.size();
  if (next_index_ == 0) started_ += size + kMessageCost;
  if (++next_index_ < fragment_count(size)) return;
  next_index_ = 0;
  ++next_;
  backlog_ -= size + kMessageCost;
  if (delivery_ == Delivery::unreliable) retire_first();
}

void Outbox::retire_first() {
  Entry entry = entries_.pop();
  ++first_;
  const std::size_t size = entry.bytes.size();
  account_->close(size, std::move(entry.bytes));
}

void Outbox::on_acked(std::uint32_t sequence) {
  if (precedes(sequence, first_)) return;
  --entries_[sequence - first_].unacked;
  while (!entries_.empty() && entries_[0].unacked == 0) retire_first();
}

void Outbox::on_lost(std::uint32_t sequence, std::uint16_t index) {
  const bool replaced = delivery_ == Delivery::latest && sequence - first_ + 1 != entries_.size();
  if (!precedes(sequence, first_) && !replaced) lost_.push({sequence, index});
}

void Outbox::on_credit(std::uint64_t limit) { limit_ = std::max(limit_, limit); }

Inbox::Inbox(Delivery delivery, LaneLimits limits, Account& account)
    : account_(&account), delivery_(delivery), limits_(limits_for(delivery, limits)) {}

bool Inbox::accept(const Fragment& fragment) {
  if (fragment.message_size > limits_.max_message) return false;
  return is_reliable(delivery_) ? accept_reliable(fragment) : accept_lossy(fragment);
}

bool Inbox::accept_reliable(const Fragment& fragment) {
  if (precedes(fragment.sequence, first_)) return true;
  if (fragment.sequence - first_ >= kMessageSpan) return false;
  Assembly& assembly = assembly_at(fragment.sequence - first_);
  if (assembly.started && assembly.missing == 0) return true;
  // Within its credit, a sender passes the window by one message at most.
  const std::size_t most = std::size_t{limits_.window} + limits_.max_message;
  if (!assembly.started && held_ + fragment.message_size >= most) return false;
  if (!add(assembly, fragment)) return false;

  const bool ordered = delivery_ == Delivery::ordered;
  if (!ordered && assembly.missing == 0) ready_.push(std::move(assembly.bytes));
  while (!assemblies_.empty() && assemblies_[0].started && assemblies_[0].missing == 0) {
    Assembly whole = assemblies_.pop();
    ++first_;
    if (ordered) ready_.push(std::move(whole.bytes));
  }
  return true;
}

bool Inbox::accept_lossy(const Fragment& fragment) {
  const bool latest = delivery_ == Delivery::latest;
  const std::uint32_t oldest = fragment.sequence - (latest ? 0 : kUnreliableSpan - 1);
  for (; precedes(first_, oldest) && !assemblies_.empty(); ++first_) {
    Assembly abandoned = assemblies_.pop();
    if (abandoned.missing == 0) continue;
    release(abandoned.size, std::move(abandoned.bytes));
    ++(latest ? account_->superseded : account_->dropped);
  }
  if (precedes(first_, oldest)) first_ = oldest;

  // An unreliable message is never sent twice, so a whole one is welcome however late it is, and
  // needs no place among the assemblies.
  const bool late = precedes(fragment.sequence, first_);
  if (late && (latest || !fragment.is_whole())) return true;
  Assembly alone;
  Assembly& assembly =
      !latest && fragment.is_whole() ? alone : assembly_at(fragment.sequence - first_);
  if (assembly.started && assembly.missing == 0) return true;
  if (!assembly.started && !latest && held_ >= limits_.window) {
    assembly.started = true;
    ++account_->dropped;
    return true;
  }
  if (!add(assembly, fragment)) return false;
  if (assembly.missing > 0) return true;
  if (latest && !ready_.empty()) {
    const std::size_t size = ready_[0].size();
    release(size, ready_.pop());
    ++account_->superseded;
  }
  ready_.push(std::move(assembly.bytes));
  return true;
}

Inbox::Assembly& Inbox::assembly_at(std::uint32_t offset) {
  while (assemblies_.size() <= offset) assemblies_.push({});
  return assemblies_[offset];
}

bool Inbox::add(Assembly& assembly, const Fragment& fragment) {
  const std::uint32_t size = fragment.message_size;
  const bool is_short = fragment.bytes.size() < kFragmentBytes;
  if (!assembly.started) {
    held_ += size + kMessageCost;
    account_->open(size);
    const std::size_t missing = fragment.is_whole() ? 0 : fragment_count(size);
    assembly = {{}, size, static_cast<std::uint16_t>(missing), true};
    // A datagram holds a hundred short fragments, and each could have a whole message cleared.
    if (fragment.is_whole() || is_short) {
      assembly.bytes = account_->pool().copy(fragment.bytes);
      return true;
    }
  }
  if (assembly.size != size) return false;
  if (assembly.bytes.size() < size) {
    if (is_short) return true;
    lay_out(assembly);
  }
  place(assembly, fragment.index, fragment.bytes);
  return true;
}

void Inbox::lay_out(Assembly& assembly) {
  const std::size_t count = fragment_count(assembly.size);
  const std::size_t room = assembly.size + (count / 8) + 1;
  Buffer last = std::exchange(assembly.bytes, account_->pool().take(room));
  assembly.bytes.resize(room);
  if (!last.empty()) place(assembly, count - 1, last);
  account_->pool().give(std::move(last));
}

void Inbox::place(Assembly& assembly, std::size_t index, Bytes piece) {
  std::byte& arrived = assembly.bytes[assembly.size + (index / 8)];
  const std::byte bit = std::byte{1} << (index % 8);
  if ((arrived & bit) == bit) return;
  arrived |= bit;
  std::ranges::copy(piece, &assembly.bytes[index * kFragmentBytes]);
  if (--assembly.missing == 0) assembly.bytes.resize(assembly.size);
}

void Inbox::release(std::size_t size, Buffer spare) {
  held_ -= size + kMessageCost;
  account_->close(size, std::move(spare));
}

void Inbox::read(Buffer& bytes) {
  Buffer spare = std::exchange(bytes, ready_.pop());
  release(bytes.size(), std::move(spare));
  read_ += bytes.size() + kMessageCost;
  owes_credit_ |= is_reliable(delivery_) && read_ - read_at_grant_ >= limits_.window / 4;
}

std::uint64_t Inbox::grant() {
  owes_credit_ = false;
  read_at_grant_ = read_;
  return read_ + limits_.window;
}

}  // namespace tickwire::transport
