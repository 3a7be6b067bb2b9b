#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/packets.h"
#include "replication/batch.h"
#include "replication/frame_bank.h"
#include "replication/mail.h"
#include "replication/predictor.h"
#include "wire/record_codec.h"

namespace tickwire::replication {

/// Takes what a receiver decodes.
class Replica {
 public:
  Replica() = default;
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  virtual ~Replica() = default;

  /// The slot holds this entity, which it may already. False if it holds another, or if another
  /// slot holds this one.
  virtual bool enter(Place place, TypeIndex type, EntityId id, Tick tick) = 0;
  /// Any of these may be empty, or hold an entity that a letter of a later tick has brought.
  virtual void leave(StreamIndex stream, SlotSet slots, Tick tick) = 0;
  /// Whether the slot has held this entity since `tick` or earlier.
  [[nodiscard]] virtual bool holds(Place place, TypeIndex type, EntityId id, Tick tick) const = 0;
  /// Whether the entity is here, with state as new as `tick`.
  [[nodiscard]] virtual bool is_current(EntityId id, Tick tick) const = 0;
  /// One version of a part, which may be older than the one held. False if it is malformed.
  virtual bool store_part(Place place, PartIndex part, PartForm form, Tick version,
                          Bytes bytes) = 0;
  /// Follows a slot's parts. With `complete`, it has all of them as they were at `tick`.
  virtual bool end_parts(Place place, bool complete, Tick tick) = 0;
  /// Where the stream's entities are kept, so that they can be fetched while it is decoded.
  [[nodiscard]] virtual wire::Alongside destination_of(StreamIndex /*stream*/) const { return {}; }
  /// Rows for `slots`, in a table by slot. A letter may have brought a newer one.
  virtual void store(StreamIndex stream, TypeIndex type, SlotSet slots, const wire::Block* rows,
                     Tick tick) = 0;
};

/// Decodes a sender's datagrams. Any bytes are safe to give it. The schema must outlive it.
class Receiver {
 public:
  /// More than this between two frames is declined, which the sender sees as loss.
  static constexpr std::size_t kMaxQueuedBytes = std::size_t{4} << 20U;

  explicit Receiver(const Schema& schema,
                    const wire::RecordCodec& codec = wire::RecordCodec::fastest());

  /// Queues a datagram, and says whether to ack it. One from an older tick than the newest taken is
  /// declined, so no value goes back in time.
  bool offer(PacketNumber packet, Bytes payload);

  /// Starts to fetch what the next datagram will need. In a process with many clients all of it is
  /// cold, and each pointer followed would otherwise wait for memory in turn.
  void prefetch() const;

  [[nodiscard]] bool has_queued() const { return next_ < queue_.size(); }

  [[nodiscard]] Bytes oldest_queued() const {
    return Bytes(bytes_).subspan(queue_[next_].offset, queue_[next_].size);
  }

  /// Decodes the oldest queued datagram. False if it is malformed; the receiver is then of no use.
  [[nodiscard]] bool apply_next(Replica& replica);

  /// What a message on a mail lane turned out to be.
  struct Opened {
    bool malformed = false;
    /// Nothing for a parcel, or for a card whose entities are not here yet.
    std::optional<Bytes> letter;
  };

  /// Applies the state in a message. Every datagram that was acked must be applied first.
  [[nodiscard]] Opened open(MailLane lane, Bytes message, Replica& replica);
  /// What to tell the server, if it waits to hear that the mail opened so far was read.
  std::optional<Receipt> take_receipt();

  /// The tick of the last datagram applied, and whether the sender's budget cut that tick short.
  [[nodiscard]] Tick tick() const { return applied_.tick; }
  [[nodiscard]] bool thinned() const { return applied_.thinned; }

 private:
  struct Model {
    Predictor predictor;
    std::vector<wire::SymbolDecoder> codes;
  };

  struct Type {
    const RowFormat& format;
    wire::DecoderShelf& decoders;
    Model built_in;
    /// By band and then parity.
    std::array<std::unique_ptr<Model>, 2 * kAgeBands> models;
    std::vector<std::unique_ptr<FrameBank>> banks;
  };

  struct Stream {
    SlotSet present = 0;
    /// Null until the stream's first record tells its type.
    FrameBank* bank = nullptr;
    FrameBank::Lane lane{};
    TypeIndex type{};

    /// Its rows of `tick`. At first those are the last, but for `replaced`.
    [[nodiscard]] wire::Block* open_frame(Tick tick, SlotSet replaced) const {
      return bank->open(lane, tick, present & ~replaced);
    }
  };

  struct Queued {
    Tick tick{};
    bool thinned = false;
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  std::optional<Tick> place_in_time(PacketNumber packet, const Header& header);
  bool read_model(BitReader& in);
  bool read_absolutes(BitReader& in, StreamIndex index, Replica& replica);
  bool read_deltas(BitReader& in, StreamIndex index, const Basis& basis, Replica& replica);
  bool read_note(BitReader& in, StreamIndex index, Replica& replica);
  EntityId read_absolute(BitReader& in, const Type& type, wire::Block* row);
  /// With no replica, it only passes them over.
  bool read_parts(BitReader& in, Place place, Tick tick, Replica* replica);
  bool read_snapshot(BitReader& in, MailLane lane, Replica& replica);
  wire::RowDecoding decoding(const Type& type, const Model& model, const Basis& basis);

  const wire::RecordCodec& codec_;
  Table<TypeIndex, Type> types_;
  Table<StreamIndex, Stream> streams_;
  std::vector<wire::Weights> weights_;
  /// What `weights_` were last worked out for, in this datagram.
  const Model* last_model_ = nullptr;
  Basis last_basis_;
  /// Of the last long section, as a guess at what the next datagram will need.
  const Model* usual_model_ = nullptr;
  const FrameBank* usual_bank_ = nullptr;
  Basis usual_basis_;

  std::vector<Queued> queue_;
  std::vector<std::byte> bytes_;
  std::size_t next_ = 0;
  Queued applied_;

  /// Of the datagrams taken: the newest one's header, tick and number, and the number of the last
  /// one of any earlier tick.
  Header newest_header_;
  Tick newest_tick_{};
  std::optional<PacketNumber> newest_packet_;
  std::optional<PacketNumber> earlier_tick_packet_;

  Receipt read_;
  bool receipt_due_ = false;
  std::vector<std::byte> part_;
  std::vector<wire::Block> snapshot_rows_;
};

}  // namespace tickwire::replication
