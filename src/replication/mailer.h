#pragma once

#include <optional>
#include <vector>

#include "replication/interest.h"
#include "replication/outlet.h"
#include "replication/parts.h"
#include "replication/record_cache.h"
#include "replication/tally.h"

namespace tickwire::replication {

/// The mail of one client.
struct Mailbox {
  struct Parcel {
    Place place{};
    Tick tick{};
    std::size_t bytes = 0;
  };

  std::uint64_t letters_sent = 0;
  std::uint64_t parcels_read = 0;
  /// Those after the ones that the client has read. Short, so a queue by moving is cheap.
  std::vector<Parcel> parcels;
  std::size_t parcel_bytes = 0;
};

/// Sends a batch's letters, and the entities that have large values.
///
/// A reliable letter carries a snapshot of each entity that it names and that the client is not
/// known to hold, so the client never waits for state. Those entities' leaves wait until the client
/// has read it. An unreliable one only says which ticks it needs, and is dropped without them.
class Mailer {
 public:
  /// One client, as all of the calls below need it.
  struct Addressee {
    ViewerIndex index;
    bool admitted;
    View& view;
    Sight& sight;
    Mailbox& mailbox;
    /// May be null.
    Tally* tally;
  };

  Mailer(const Entities& entities, const Types& types, const Interest& interest, const Parts& parts,
         RecordCache& cache)
      : entities_(entities), types_(types), interest_(interest), parts_(parts), cache_(cache) {}

  /// The batch must stay until the tick's letters are sent.
  void begin_tick(const Batch& batch);
  [[nodiscard]] bool has_letters() const { return !batch_->letters.empty(); }
  void send_letters(const Addressee& to, Outlet& outlet);

  /// Works out which open slots have something for this tick's datagram, and mails what is large.
  void settle_parts(const Addressee& to, StreamIndex index, Outlet& outlet);

  /// False if the receipt is for mail that was never sent.
  static bool take_receipt(const Receipt& receipt, View& view, Mailbox& mailbox);

 private:
  /// Gives the entity a slot now if it is in sight and has none.
  [[nodiscard]] std::optional<Place> find(const Addressee& to, EntityIndex entity) const;
  void send(const Addressee& to, const Letter& letter, Outlet& outlet);
  [[nodiscard]] Tick unknown_change(const Stream& stream, std::size_t slot) const;
  void write_snapshot(const Stream& stream, Place place, Parts::Take take, BitWriter& out);
  /// Returns the bits of the snapshot that the tally has put down to its entity.
  std::size_t tally_snapshot(const Addressee& to, Place place, Parts::Take take);
  /// Calls `write` until its bits fit `bytes_`, and gives them.
  Bytes compose(absl::FunctionRef<void(BitWriter&)> write);

  const Entities& entities_;
  const Types& types_;
  const Interest& interest_;
  const Parts& parts_;
  RecordCache& cache_;

  const Batch* batch_ = nullptr;
  /// Places in the batch's letters: of those for all, and of the others in order of viewer.
  std::vector<std::uint32_t> for_all_;
  std::vector<std::uint32_t> for_one_;
  std::vector<std::uint32_t> mine_;

  std::vector<Place> enclosed_;
  std::vector<std::byte> bytes_ = std::vector<std::byte>(2048);
};

}  // namespace tickwire::replication
