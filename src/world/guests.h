#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/token_bucket.h"
#include "replication/batch.h"
#include "world/core.h"
#include "world/peer_line.h"
#include "world/viewpoints.h"

namespace tickwire::detail {

/// A client, from its join until its leave hooks have ended.
struct Guest {
  enum class Phase : std::uint8_t { waiting, joining, present, leaving };

  explicit Guest(Scheduler& scheduler) : hooks(scheduler), tasks(scheduler) {}

  Peer peer;
  replication::ViewerIndex viewer{};
  Phase phase = Phase::waiting;
  /// Its connection has ended.
  bool gone = false;
  bool join_failed = false;
  Instant join_deadline{};
  std::unique_ptr<PeerLine> line;
  /// What it owns, and some that it no longer does.
  std::vector<EntityRef> owned;
  std::size_t owned_after_pruning = 0;
  /// The game's orders so far. Some entities that were shown or hidden may have gone.
  absl::flat_hash_set<GroupId> groups;
  absl::flat_hash_map<EntityId, bool> shown;
  std::size_t shown_after_pruning = 0;
  Viewpoint viewpoint;

  TokenBucket calls;
  TokenBucket relayed;
  TokenBucket writes;
  /// By call, for the types that have a limit of their own.
  std::vector<TokenBucket> calls_by_type;
  std::size_t running_bytes = 0;

  /// Notified when the join hooks have ended, or never will.
  Signal joined;
  Scope hooks;
  Scope tasks;
};

/// The authority's clients: their joins and leaves, messages and the game's orders.
class Guests {
 public:
  explicit Guests(Authority& owner) : authority(owner) {}

  void join(const replication::Uplink::Event& event, std::unique_ptr<PeerLine> line);
  void leave(const replication::Uplink::Event& event);
  /// Moves on those whose hooks have ended.
  void advance();
  /// Whether no client is in the middle of leaving.
  [[nodiscard]] bool settled() const;
  /// None is here, not even one that waits to join.
  [[nodiscard]] bool empty() const { return by_id_.empty(); }
  void cancel_tasks();

  /// Null once it has left.
  static PeerLine* line_of(const Peer& peer) { return peer.line(); }
  [[nodiscard]] Guest* find(const Peer& peer) const;
  [[nodiscard]] Guest* find(PeerId id) const;
  [[nodiscard]] Peer peer(PeerId id) const;
  [[nodiscard]] std::span<const Peer> peers() const { return peers_; }
  /// Null for the empty handle. Throws `UsageError` for one that has left or is another world's.
  Guest* as_owner(const Peer& peer) const;
  static void note_owned(Guest& guest, EntityRef entity);

  void order(Guest& guest, replication::ViewCommand command);

  void set_handler(LaneId lane, MessageHandlers<Peer>::Handler handler);
  /// Runs the handlers on a client's messages now. False if the game has not seen it join yet.
  bool deliver_messages(replication::ViewerIndex viewer, PeerId id);
  void serve_new_handlers();

  Authority& authority;
  /// A deque, so that a hook stays in place when it adds another.
  std::deque<PeerHook> on_join;
  std::deque<PeerHook> on_leave;
  std::vector<replication::ViewCommand> commands;
  Lookouts lookouts;

 private:
  enum class SeatIndex : std::uint32_t {};

  struct Viewer {
    PeerId peer{};
    Guest* guest = nullptr;
  };

  /// True once it needs no more looking after.
  bool advance(Guest& guest);
  bool begin_join(Guest& guest);
  bool end_join(Guest& guest);
  void dismiss(Guest& guest);
  Task<> run_hooks(Guest& guest, const std::deque<PeerHook>& hooks);

  Table<SeatIndex, std::unique_ptr<Guest>> seats_;
  std::vector<SeatIndex> free_seats_;
  Table<replication::ViewerIndex, Viewer> viewers_;
  absl::flat_hash_map<PeerId, Guest*> by_id_;
  /// The guest that each user's next login waits for.
  absl::flat_hash_map<std::string, PeerId> users_;
  std::vector<Guest*> unsettled_;
  std::vector<Peer> peers_;
  MessageHandlers<Peer> handlers_;
  bool new_handler_ = false;
};

}  // namespace tickwire::detail
