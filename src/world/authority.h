#pragma once

#include <absl/functional/any_invocable.h>

#include <deque>
#include <memory>
#include <vector>

#include "base/mpsc_queue.h"
#include "replication/batch.h"
#include "world/call_router.h"
#include "world/committer.h"
#include "world/guests.h"
#include "world/input_buffer.h"
#include "world/leases.h"
#include "world/wiretap.h"

namespace tickwire::detail {

/// The server's side of a world. It reads an uplink, and gives a batch for each frame.
class Authority : public Core {
 public:
  using Job = absl::AnyInvocable<void(World&)>;

  Authority(const Schema& given, const Timing& timing);

  Authority& authority(const char* /*call*/) override { return *this; }
  [[nodiscard]] bool is_authority() const override { return true; }
  Exchange& exchange() override { return calls; }
  void each_written(absl::FunctionRef<void(EntityRef)> visit) override;
  void touch(Record& record, Record::State depth) override;
  void release(Record& record, std::size_t field) override;
  void wind_down() override;

  /// Steps one or more ticks, and commits the last. The batch is valid until the next call.
  absl::StatusOr<const replication::Batch*> run_frame(int ticks);

  /// Any thread may push to `inbox`. Its jobs run on `world` in `early_update`.
  void set_inbox(MpscQueue<Job>& inbox, World& world) {
    inbox_ = &inbox;
    world_ = &world;
  }

  /// For a world that shares its ids with others. `take_block` gives a new multiple of 2^32 each
  /// time.
  void take_ids_from(std::function<std::uint64_t()> take_block) {
    take_id_block_ = std::move(take_block);
    last_id_ = take_id_block_();
  }

  /// Takes what is in the uplink, and moves on the clients whose hooks have ended. A frame does
  /// this; call it where no frame will come.
  void drain_uplink();
  /// Whether every client that has left has been through its leave hooks.
  [[nodiscard]] bool settled() const { return uplink.events.empty() && guests.settled(); }
  /// See `Guests::deliver_messages`.
  bool deliver_messages(replication::ViewerIndex viewer, PeerId id) {
    return guests.deliver_messages(viewer, id);
  }
  /// Closes the connection of a client that has broken the protocol.
  void expel(PeerId peer, absl::string_view why) const;

  Record& spawn(Store& store, const SpawnOptions& options);
  void despawn(EntityRef entity);
  void set_send_options(Record& record, const SendOptions& options);
  void transfer(Record& record, const Peer& owner, ActiveSide side, bool as_player = false);
  /// Applies the entity's rule for when its owner leaves.
  void orphan(Record& record);
  void set_parent(Record& record, EntityRef parent);
  /// Throws `UsageError` unless the entity is alive and in this world.
  Record& own(EntityRef entity);
  const replication::Traits& traits_of(EntityRef entity) {
    return traits_[replication::EntityIndex{own(entity).index}];
  }
  ServerAnnex& server_annex(Record& record) { return static_cast<ServerAnnex&>(annex(record)); }

  /// Adds a letter to the next batch. `target` may be empty, and `named` may have gone.
  void post(replication::Letter letter, EntityRef target, std::span<const EntityId> named,
            Bytes body);

  /// For a world that has had no client since its last frame.
  void forget_letters();

  [[nodiscard]] Tick committed_tick() const { return batch_.tick; }
  [[nodiscard]] const wire::Block* committed_row(const Record& record) {
    return committers_[Store::of(record).index].last_row(record);
  }
  std::vector<std::weak_ptr<Wiretap>> wiretaps;
  /// Set by a server, for its taps.
  RoomEntry room;
  /// Set by a server. A module that ends leaves here what it must wait for, and another thread
  /// waits, so that the shard's other rooms go on. An error is reported.
  std::vector<absl::AnyInvocable<absl::Status()>>* last_waits = nullptr;

  /// The sender's side appends to this between frames.
  replication::Uplink uplink;
  /// One for each join in the uplink, in order, or none at all where there is no network.
  std::deque<std::unique_ptr<PeerLine>> joining_lines;
  std::uint64_t inputs_refused = 0;
  InputBuffer inputs;
  Guests guests{*this};
  Leases leases{*this};
  CallRouter calls{*this};

 private:
  void run(Stage stage) override;
  std::unique_ptr<Annex> make_annex(const Record& record) override;
  void start_entities();
  void drain_inbox();
  void take_letter(const replication::Uplink::Event& event, Bytes bytes);

  void apply(const SendOptions& options, replication::Traits& traits) const;
  void check_parent(const Record* child, EntityRef parent);
  /// The entity that stands for the peer, if any, becomes an ordinary one.
  void demote_player(PeerId peer);
  void change_standing(Record& record, const Standing& standing);
  void mention(Record& record);
  [[nodiscard]] static bool lingers(const Record& record);
  void commit();
  void commit_letters();
  void feed_wiretaps();

  int tick_rate_;
  MpscQueue<Job>* inbox_ = nullptr;
  World* world_ = nullptr;
  Table<TypeIndex, Committer> committers_;
  replication::Batch batch_;

  std::uint64_t last_id_ = 0;
  std::function<std::uint64_t()> take_id_block_;
  Table<replication::EntityIndex, replication::Traits> traits_;
  std::vector<replication::EntityIndex> free_indexes_;
  std::vector<EntityRef> unstarted_;
  std::vector<EntityRef> starting_;

  // Since the last commit. A record is not reused before the next.
  std::vector<Record*> spawned_;
  std::vector<Record*> retuned_;
  std::vector<Record*> mentioned_;
  std::vector<replication::EntityIndex> despawns_;
  /// Despawns that wait for the batch after the next, and those that the sender never hears of.
  std::vector<replication::EntityIndex> late_despawns_;
  std::vector<replication::EntityIndex> unseen_despawns_;
  std::vector<replication::Letter> letters_;
  std::vector<replication::EntityIndex> named_;
  std::vector<std::byte> letter_bytes_;
};

}  // namespace tickwire::detail
