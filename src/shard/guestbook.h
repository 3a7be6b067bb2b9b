#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shard/directory.h"
#include "transport/connection.h"

namespace tickwire::shard {

/// Every client of a server, with the messages that wait for it. They wait here, and not in a
/// shard's mailbox, so that a move can neither lose, double nor reorder them. It locks.
class Guestbook {
 public:
  using Note = std::shared_ptr<const Message>;

  /// One client's entry, which is struck out when this is destroyed.
  class Entry {
   public:
    Entry(Guestbook& book, PeerId peer, std::string user);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    /// Its messages go to this connection from now on, or wait if that is null.
    void settle(ShardIndex shard, Connection* connection, const std::string& room);

   private:
    friend Guestbook;

    Guestbook& book_;
    const PeerId peer_;
    const std::string user_;
    std::string room_;
    ShardIndex shard_ = 0;
    Connection* connection_ = nullptr;
    std::vector<Note> notes_;
    std::size_t bytes_ = 0;
  };

  /// A user's time in one room, up to the end of the leave hooks there.
  class Stay {
   public:
    Stay(Guestbook& book, std::string user) : book_(book), user_(std::move(user)) {}
    Stay(const Stay&) = delete;
    Stay& operator=(const Stay&) = delete;
    ~Stay();

   private:
    Guestbook& book_;
    const std::string user_;
  };

  /// `summon` must have `deliver` called on that shard. A client for which more than
  /// `max_waiting_bytes` wait is closed as `overflow`.
  Guestbook(std::size_t shards, std::size_t max_waiting_bytes,
            std::function<void(ShardIndex)> summon)
      : max_waiting_bytes_(max_waiting_bytes), summon_(std::move(summon)), due_(shards) {}

  PeerId next_peer() { return PeerId{++last_peer_}; }

  /// Null while the user has a stay in another room, which may still be saving what this one would
  /// load. A room orders its own.
  std::unique_ptr<Stay> begin_stay(const std::string& user, const Listing& room);

  /// The room that the user is in or bound for. Empty if no such user is connected.
  [[nodiscard]] std::string room_of(const std::string& user);

  /// False if no such user is connected.
  bool send(std::string_view user, const Note& note);
  void send_to_all(const Note& note);
  void deliver(ShardIndex shard);

  [[nodiscard]] std::size_t clients() const { return clients_; }
  [[nodiscard]] std::size_t peak_clients() const { return peak_clients_; }

 private:
  void add(Entry& entry, const Note& note);
  void mark_due(const Entry& entry);

  const std::size_t max_waiting_bytes_;
  const std::function<void(ShardIndex)> summon_;
  std::atomic<std::uint64_t> last_peer_ = 0;
  std::atomic<std::size_t> clients_ = 0;
  std::atomic<std::size_t> peak_clients_ = 0;

  std::mutex mutex_;
  /// In order, so that a run in virtual time repeats.
  std::map<PeerId, Entry*> entries_;
  /// The newest is last. Two shards can write in a user's logins in either order, so an older entry
  /// may be the one that stays.
  absl::flat_hash_map<std::string, std::vector<Entry*>> users_;
  absl::flat_hash_map<std::string, std::pair<const Listing*, int>> stays_;
  std::vector<std::vector<PeerId>> due_;
};

}  // namespace tickwire::shard
