#pragma once

#include <vector>

#include "replication/receiver.h"
#include "world/call_client.h"
#include "world/input_sender.h"
#include "world/proposer.h"

namespace tickwire::detail {

/// A client's side of a world: copies of entities, kept as the server's datagrams and mail say.
class Mirror : public Core, private replication::Replica {
 public:
  Mirror(const Schema& given, Timing timing) : Core(given, std::move(timing)), receiver(schema) {}

  Exchange& exchange() override { return calls_; }
  void each_written(absl::FunctionRef<void(EntityRef)> visit) override {
    proposer.each_written(visit);
  }
  void touch(Record& record, Record::State depth) override;
  void release(Record& record, std::size_t field) override;
  void wind_down() override;
  [[nodiscard]] NetworkTiming timing() const override;
  bool load_own_input(const ValueType& type, std::byte* value) override;

  /// Queues a message on a mail lane. It never waits.
  using Post = std::function<absl::Status(replication::MailLane, Bytes)>;

  /// The server has admitted this client.
  void admit(PeerId peer, Post post);
  /// Lets go of all that is the old room's, tells the server so, and becomes `peer` in the next.
  void change_room(PeerId peer);
  /// Queues a message from a mail lane for the next `early_update`.
  void take_mail(replication::MailLane lane, Bytes message);
  /// The connection has ended. The first reason stands.
  void end(const absl::Status& why);
  absl::Status send(replication::MailLane lane, Bytes message);

  /// Has an entity that lacks its parent enter by itself. Null if there is no such entity.
  Record* rouse(EntityId id);
  /// The entity and those below it leave, and are kept until it has a parent here again.
  void put_to_sleep(Record& record);

  /// See `Receiver::prefetch`.
  void prefetch_frame() const;

  /// The server sent something that cannot be decoded, and nothing more is applied.
  bool malformed = false;
  std::uint64_t updates = 0;
  InputSender inputs;
  /// If set, it sees each piece of mail, and with no lane each state datagram, before it applies.
  std::function<void(std::optional<replication::MailLane>, Bytes)> tap;

 protected:
  // For a mirror that is fed from somewhere other than its receiver.
  void run(Stage stage) override;
  replication::Replica& replica() { return *this; }
  /// Runs the callbacks for all that was stored since the last call.
  void finish_packet();
  /// False if the letter is malformed.
  bool take_letter(Bytes body);

 private:
  using Place = replication::Place;
  using StreamIndex = replication::StreamIndex;
  using SlotSet = replication::SlotSet;

  /// A stream's records. They lie in the order of its slots, so a section is stored in one sweep.
  struct Slots {
    std::byte* first = nullptr;
    std::size_t stride = 0;
    SlotSet filled = 0;

    Record& operator[](std::size_t slot) const {
      return *std::launder(reinterpret_cast<Record*>(first + (slot * stride)));
    }
  };

  /// A callback of the packet being applied, which waits until all of it is.
  struct Pending {
    enum class Kind : std::uint8_t { enter, update, transfer, overrule };

    Kind kind{};
    EntityRef entity;
    PeerId earlier_owner{};
  };

  std::unique_ptr<Annex> make_annex(const Record& record) override;
  CopyAnnex& annex_of(Record& record) { return static_cast<CopyAnnex&>(annex(record)); }
  void take_in();
  void read_mail();

  bool enter(Place place, TypeIndex type, EntityId id, Tick tick) override;
  void leave(StreamIndex stream, SlotSet slots, Tick tick) override;
  [[nodiscard]] bool holds(Place place, TypeIndex type, EntityId id, Tick tick) const override;
  [[nodiscard]] bool is_current(EntityId id, Tick tick) const override;
  [[nodiscard]] wire::Alongside destination_of(StreamIndex stream) const override;
  void store(StreamIndex stream, TypeIndex type, SlotSet slots, const wire::Block* rows,
             Tick tick) override;
  bool store_part(Place place, PartIndex part, replication::PartForm form, Tick version,
                  Bytes bytes) override;
  bool end_parts(Place place, bool complete, Tick tick) override;

  Slots take_slots(TypeIndex type);
  [[nodiscard]] Record* at(Place place) const;
  /// Where to store what arrives for the entity. It will be settled once the packet is whole.
  std::byte* destination(Record& record);
  void unsettle(Record& record);
  bool store_owner_row(Record& record, replication::PartForm form, Bytes bytes);
  bool store_releases(Record& record, Readers readers, replication::PartForm form, Bytes bytes);
  bool store_field(Record& record, std::size_t index, replication::PartForm form, Bytes bytes);

  void settle(Record& record);
  [[nodiscard]] bool has_place(const Record& record) const;
  void wake(Record& record);
  void forget_dormant(Record& record);
  void announce(const Pending& pending);

  struct Mail {
    replication::MailLane lane{};
    replication::Extent bytes;
  };

  bool ticked_ = false;
  std::vector<Mail> mail_;
  Tick newest_stored_{};
  Table<StreamIndex, Slots> slots_;
  std::vector<Pending> pending_;
  std::vector<Record*> unsettled_;
  /// Those of them with another parent than before.
  std::vector<Record*> moved_;
  std::vector<Record*> leaving_;

 public:
  /// What it is offered is applied in the next `early_update`.
  replication::Receiver receiver;
  Proposer proposer{*this};
  /// Fills in the round trip and the phase, which only the owner of the socket knows.
  std::function<void(NetworkTiming&)> describe_link = [](NetworkTiming& /*timing*/) {};
  /// Gets the latest bulletin in `early_update`. Until it is set, that waits.
  std::function<void(Bytes)> on_bulletin;

 private:
  CallClient calls_{*this};
  Post post_;
  std::vector<std::byte> mail_bytes_;
  std::vector<std::byte> receipt_;
  std::vector<Record*> family_;
  replication::IdMap<EntityId, Record*> dormant_;
  std::vector<std::uint32_t> counts_;
  FixedRow owner_row_;
  /// Those of earlier rooms, since a record is never freed.
  std::vector<Slots> spare_slots_;
};

}  // namespace tickwire::detail
