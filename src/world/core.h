#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <memory>
#include <vector>

#include "base/table.h"
#include "replication/id_map.h"
#include "world/fields.h"
#include "world/store.h"
#include "world/watch.h"

namespace tickwire::detail {

class Authority;
class Exchange;

/// What both kinds of world are made of. It is its own frame loop's first module, so each side's
/// work in a stage comes before that of other modules.
class Core : public Module {
 public:
  /// With no scheduler given, the world has its own, which starts at `start`.
  struct Timing {
    Scheduler* scheduler = nullptr;
    Instant start{};
    Reporter reporter = report_to_stderr;
    int tick_rate = 60;
  };

  /// Says what is wrong with the arguments of the constructor.
  static absl::Status check(const Schema& schema, int tick_rate);

  Core(const Schema& given, Timing timing);

  /// Throws `UsageError` on a client.
  virtual Authority& authority(const char* call);
  [[nodiscard]] virtual bool is_authority() const { return false; }
  virtual Exchange& exchange() = 0;
  [[nodiscard]] virtual NetworkTiming timing() const { return {.received = frames.tick()}; }
  /// See `World::own_input`.
  virtual bool load_own_input(const ValueType& /*type*/, std::byte* /*value*/) { return false; }
  /// See `World::each_written`.
  virtual void each_written(absl::FunctionRef<void(EntityRef)> visit) = 0;
  /// Marks a record of which this side writes some field.
  virtual void touch(Record& record, Record::State depth) = 0;
  /// Has a field go with the next send, and count as changed there.
  virtual void release(Record& record, std::size_t field) = 0;

  /// Throws `UsageError` for a type that is not in the schema.
  Store& store_of(const ValueType& type);
  [[nodiscard]] Record* find(EntityId id) const;

  /// False if the id is in use.
  bool make(Record& unused, EntityId id, Record::State state);
  /// Runs the callbacks of one event, for as long as the entity is there.
  void raise(World::Event event, EntityRef entity);
  /// Runs the leave callbacks.
  void announce_leave(Record& record);
  /// Makes the entity's handles stale, and cancels its tasks.
  void withdraw(Record& record);
  /// Gives up a withdrawn record, at its store's next `recycle`.
  void retire(Record& record);

  /// Makes one if the record has none.
  Annex& annex(Record& record);
  [[nodiscard]] static Standing standing_of(const Record& record);
  void set_standing(Record& record, const Standing& standing);
  /// Dormant ones too, in no set order. Valid until a standing is next set.
  [[nodiscard]] std::span<Record* const> children_of(EntityId parent) const;
  [[nodiscard]] EntityId player_of(PeerId peer) const;
  /// Whether this side is the active one for a field.
  [[nodiscard]] static bool writes(const Record& record, const Field& field);

  void add_binding(const std::shared_ptr<std::function<bool()>>& sync);

  /// Ends tasks first and modules after them, newest first, while the entities are still there.
  virtual void wind_down();

  const Schema schema;

 private:
  std::unique_ptr<Scheduler> own_scheduler_;

 public:
  Scheduler& scheduler;
  /// Set for good by the first call, binding or lease. Until then a frame skips all of those.
  bool busy = false;
  /// See `World::audit_writes`.
  bool auditing = TICKWIRE_DEBUG_BUILD != 0;
  Table<TypeIndex, std::unique_ptr<Store>> stores;
  FrameLoop frames;
  /// Why no more entities will come.
  absl::Status ended;
  replication::IdMap<EntityId, Record*> by_id;
  /// Zero on the server, and on a client that is not admitted yet.
  PeerId self{};
  Callbacks<EntityRef> on_any_leave;
  Callbacks<EntityRef, PeerId> on_transfer;
  Callbacks<EntityRef> on_overrule;
  Fields fields;
  Watch watch{*this};
  CallStats call_stats;
  std::vector<std::unique_ptr<Module>> modules;
  /// Notified when entities have come or have changed their standing, or when `ended` is set.
  Signal arrivals;
  Scope scope;

 protected:
  virtual std::unique_ptr<Annex> make_annex(const Record& record) = 0;
  void sync_bindings();
  [[nodiscard]] bool has_children() const { return !children_.empty(); }

 private:
  replication::IdMap<EntityId, absl::InlinedVector<Record*, 2>> children_;
  absl::flat_hash_map<const ValueType*, Store*> stores_by_type_;
  absl::flat_hash_map<PeerId, EntityId> players_;
  std::vector<std::weak_ptr<std::function<bool()>>> bindings_;
};

}  // namespace tickwire::detail
