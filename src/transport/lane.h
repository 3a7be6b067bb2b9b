#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tickwire/transport/lane.h"
#include "transport/format.h"
#include "transport/message_rules.h"
#include "transport/ring.h"

namespace tickwire::transport {

using Buffer = std::vector<std::byte>;

/// Recycles small buffers among all connections, so that steady traffic allocates nothing.
class BufferPool {
 public:
  /// An empty buffer that has at most twice the room that a message of `size` counts for.
  Buffer take(std::size_t size);
  Buffer copy(Bytes bytes);
  void give(Buffer buffer);

 private:
  /// By capacity: 64 bytes, 128, and so on.
  std::array<std::vector<Buffer>, 7> spare_;
};

/// Counts the messages that one connection holds in one direction, and adds them to a total.
class Account {
 public:
  Account() = default;
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account() { move_to(nullptr, nullptr); }

  /// Takes what it holds to another total. With none, no message may be opened or closed.
  void move_to(BufferPool* pool, std::size_t* total);

  [[nodiscard]] std::size_t held() const { return held_; }
  [[nodiscard]] BufferPool& pool() const { return *pool_; }
  /// Books a message of `size` bytes.
  void open(std::size_t size);
  void close(std::size_t size, Buffer spare);

  /// Messages that were given up for want of room or of a fragment, and for a newer one.
  std::uint64_t dropped = 0;
  std::uint64_t superseded = 0;

 private:
  BufferPool* pool_ = nullptr;
  std::size_t* total_ = nullptr;
  std::size_t held_ = 0;
};

/// What a lane's receiver has promised to hold.
struct LaneLimits {
  std::uint32_t max_message = 0;
  std::uint32_t window = 0;
};

/// A piece of a message, or all of one that has at most `kFragmentBytes`.
struct Fragment {
  /// Counts a lane's messages, and wraps around.
  std::uint32_t sequence = 0;
  std::uint32_t message_size = 0;
  std::uint16_t index = 0;
  Bytes bytes;

  [[nodiscard]] bool is_whole() const { return message_size <= kFragmentBytes; }
};

constexpr std::size_t fragment_count(std::size_t size) {
  return size == 0 ? 1 : (size + kFragmentBytes - 1) / kFragmentBytes;
}

/// The sending half of a lane. A fragment is always in one place: unsent, in flight, lost or acked.
class Outbox {
 public:
  Outbox(Delivery delivery, LaneLimits limits, Account& account);

  [[nodiscard]] std::size_t max_message() const { return max_message_; }
  /// The cost of the messages that have not left in full.
  [[nodiscard]] std::size_t backlog() const { return backlog_; }
  [[nodiscard]] bool has_lost() const { return !lost_.empty(); }
  [[nodiscard]] bool empty() const { return entries_.empty() && lost_.empty(); }

  void push(Bytes message);
  /// Gives the sequence for a message that is never queued. The lane must be empty.
  std::uint32_t skip() {
    ++first_;
    return next_++;
  }
  /// What to send next, if the receiver has room for it.
  [[nodiscard]] std::optional<Fragment> peek() const;
  /// Marks the peeked fragment as sent, which may free its bytes.
  void advance();

  void on_acked(std::uint32_t sequence);
  void on_lost(std::uint32_t sequence, std::uint16_t index);
  void on_credit(std::uint64_t limit);

 private:
  struct Entry {
    Buffer bytes;
    std::size_t unacked = 0;
  };
  struct Lost {
    std::uint32_t sequence = 0;
    std::uint16_t index = 0;
  };

  [[nodiscard]] Fragment fragment(std::uint32_t sequence, std::uint16_t index) const;
  void retire_first();

  Account* account_;
  Delivery delivery_;
  std::size_t max_message_;
  Ring<Entry> entries_;
  Ring<Lost> lost_;
  std::uint32_t first_ = 0;
  /// The first fragment that has never left.
  std::uint32_t next_ = 0;
  std::uint16_t next_index_ = 0;
  std::size_t backlog_ = 0;
  /// A message may start while the cost of all that started before it is under the limit.
  std::uint64_t started_ = 0;
  std::uint64_t limit_;
};

/// The receiving half of a lane.
class Inbox {
 public:
  Inbox(Delivery delivery, LaneLimits limits, Account& account);

  /// False if the sender broke the protocol.
  [[nodiscard]] bool accept(const Fragment& fragment);
  [[nodiscard]] bool readable() const { return !ready_.empty(); }
  /// Swaps the next message into `bytes`. The lane must be readable.
  void read(Buffer& bytes);

  [[nodiscard]] bool owes_credit() const { return owes_credit_; }
  /// The limit to tell the sender.
  std::uint64_t grant();
  void on_credit_lost() { owes_credit_ = true; }

 private:
  /// Until a message is whole, a bit for each of its fragments follows it in `bytes`. While only
  /// its short last fragment has come, `bytes` holds just that.
  struct Assembly {
    Buffer bytes;
    std::uint32_t size = 0;
    std::uint16_t missing = 0;
    bool started = false;
  };

  bool accept_reliable(const Fragment& fragment);
  bool accept_lossy(const Fragment& fragment);
  Assembly& assembly_at(std::uint32_t offset);
  bool add(Assembly& assembly, const Fragment& fragment);
  void lay_out(Assembly& assembly);
  static void place(Assembly& assembly, std::size_t index, Bytes piece);
  void release(std::size_t size, Buffer spare);

  Account* account_;
  Delivery delivery_;
  bool owes_credit_ = false;
  LaneLimits limits_;
  Ring<Assembly> assemblies_;
  Ring<Buffer> ready_;
  std::uint32_t first_ = 0;
  std::size_t held_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t read_at_grant_ = 0;
};

}  // namespace tickwire::transport
