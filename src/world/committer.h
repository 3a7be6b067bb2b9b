#pragma once

#include <vector>

#include "replication/batch.h"
#include "world/core.h"

namespace tickwire::detail {

struct Tenancy;

struct ServerAnnex : Annex {
  using Annex::Annex;

  std::shared_ptr<Tenancy> tenancy;
  OwnerLeaves owner_leaves = OwnerLeaves::automatic;
  /// Who has owned it since its spawn, if anybody has.
  PeerId first_owner{};
  /// The parts to commit next, whether or not the value has changed.
  bool standing_changed = false;
  bool lease_changed = false;
  bool releases_changed = false;
  bool owner_releases_changed = false;
  /// The next commit takes it, whatever its send rate.
  bool urgent = false;
  /// A letter of this tick names it, so if it is despawned it lasts until the tick after.
  bool mentioned = false;
  /// It was written deeply, and its record has stopped saying so, that a further write may show.
  bool was_deep = false;
};

/// Drains one type's dirty queue into rows and parts, and keeps the last row of each entity.
class Committer {
 public:
  explicit Committer(Store& store) : store_(&store), row_(store.type) {}

  /// Call it for a new entity.
  void reset(const Record& record);

  /// Replaces the type's rows with those of the entities that are due and differ from their last,
  /// and adds their parts that do.
  void commit(replication::Batch& batch);

  /// Looks through the next few clean entities for a change that was never marked.
  void audit();

  [[nodiscard]] wire::Block* last_row(const Record& record) {
    return &last_rows_[record.place * store_->format.blocks()];
  }

 private:
  /// Small enough that its values and rows stay in the nearest cache from pass to pass.
  static constexpr std::size_t kGroup = 64;

  [[nodiscard]] ServerAnnex& annex_of(const Record& record) const {
    return static_cast<ServerAnnex&>(store_->annex(record));
  }

  void commit_group(std::span<Record* const> records, Tick tick, replication::Rows& rows);
  void hold_back_manual(std::span<Record* const> records, wire::Block* rows);
  void commit_parts(Record& record, replication::Batch& batch);
  void commit_owner_row(Record& record, replication::Batch& batch);
  void commit_varying(Record& record, std::size_t place, bool deep, replication::Batch& batch);

  Store* store_;
  std::vector<wire::Block> last_rows_;
  std::vector<FieldFault> faults_;
  FixedRow row_;
  std::size_t next_audited_ = 0;
  bool members_reported_ = false;
};

}  // namespace tickwire::detail
