#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "replication/budget.h"
#include "replication/datagram_writer.h"
#include "replication/mailer.h"
#include "replication/trainer.h"

namespace tickwire::replication {

/// Totals since the sender was made.
struct SenderStats {
  DatagramWriter::Totals sent;
  /// Fewer than the records sent, by as much as clients shared them.
  std::uint64_t records_encoded = 0;
  std::uint64_t models_fitted = 0;
  std::uint64_t sight_refreshes = 0;
  /// Ticks of clients in which the budget held something back.
  std::uint64_t thinned = 0;
  /// Entities that found no slot, because their client holds all that one may.
  std::uint64_t entries_refused = 0;
};

/// What one client sees.
struct Outlook {
  glm::vec3 eye{0};
  /// Negative without a viewpoint.
  float radius = -1;
  std::size_t held = 0;
  std::vector<EntityId> entities;
};

/// Turns a game's batches into each client's datagrams. It has no clock, and reads nothing of the
/// game but the batches. The schema must outlive it.
class Sender {
 public:
  Sender(const Schema& schema, int ticks_per_second,
         const wire::RecordCodec& codec = wire::RecordCodec::fastest());
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender();

  /// For one of `senders` that serve one game: it gives out only the indexes that leave `share`
  /// when divided by that. Call it before the first `connect`.
  void take_share(std::size_t share, std::size_t senders) {
    first_viewer_ = static_cast<std::uint32_t>(share);
    viewer_step_ = static_cast<std::uint32_t>(senders);
  }

  /// The viewer is sent nothing until a batch admits it.
  ViewerIndex connect(PeerId peer, std::size_t bytes_per_second);
  void disconnect(ViewerIndex viewer);

  void set_link_rate(ViewerIndex viewer, std::size_t bytes_per_second) {
    feedback_[viewer].link_rate = bytes_per_second;
  }
  void acknowledge(ViewerIndex viewer, AckWindow acks);

  /// Takes a client's message from a mail lane, and passes a letter on. False if it is malformed.
  [[nodiscard]] bool take_mail(ViewerIndex viewer, Bytes message, Uplink& uplink);

  /// Takes each batch, in order of tick, and sends what follows from it. With a tally, it counts
  /// there what the bytes were for.
  void tick(const Batch& batch, Outlet& outlet, Tally* tally = nullptr);

  /// With the first `most` of the entities that it holds.
  [[nodiscard]] Outlook outlook_of(ViewerIndex viewer, std::size_t most) const;

  [[nodiscard]] SenderStats stats() const;

 private:
  struct Viewer {
    View view;
    Allowance allowance;
    bool admitted = false;
    Sight sight;
  };

  /// What came from a client since the last tick. It waits here, packed tight, until the tick has
  /// that client's state in the cache anyway.
  struct Feedback {
    std::optional<AckWindow> acks;
    std::size_t link_rate = 0;
  };

  /// One client's part of `sections_`.
  struct Turn {
    /// The basis of its largest section.
    std::uint32_t basis = 0;
    ViewerIndex viewer{};
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    bool thinned = false;
  };

  void apply(const Batch& batch);
  void apply(const ViewCommand& command);
  void admit_entities(Viewer& viewer);
  /// Or else it has woken those that hold a stirred entity.
  bool must_scan_quiet_streams(Viewer& viewer) const;
  [[nodiscard]] Tally* tally_for(ViewerIndex index) const;
  Mailer::Addressee addressee(ViewerIndex index);
  void plan_parts(ViewerIndex index, Outlet& outlet);
  void plan(ViewerIndex index, double seconds, Outlet& outlet);
  void write(Outlet& outlet);

  int ticks_per_second_;
  Entities entities_;
  Types types_;
  Interest interest_{entities_};
  Parts parts_{entities_, types_};
  /// Whether any entity has had a part.
  bool has_parts_ = false;
  Thinner thinner_{entities_, types_, interest_, parts_};
  RecordCache cache_;
  DatagramWriter writer_{entities_, types_, parts_, cache_};
  Mailer mailer_{entities_, types_, interest_, parts_, cache_};
  Trainer trainer_;
  Table<ViewerIndex, Viewer> viewers_;
  Table<ViewerIndex, Feedback> feedback_;
  Table<ViewerIndex, Mailbox> mailboxes_;
  std::vector<ViewerIndex> free_viewers_;
  std::uint32_t first_viewer_ = 0;
  std::uint32_t viewer_step_ = 1;
  std::vector<Section> sections_;
  std::vector<Turn> turns_;
  /// Clients that have entities waiting to enter, how many each may take this tick, and how many
  /// all have taken.
  std::size_t joining_ = 0;
  std::size_t entries_each_ = 0;
  std::size_t entries_ = 0;
  SenderStats stats_;
  /// For the present tick.
  Tally* tally_ = nullptr;
};

}  // namespace tickwire::replication
