#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "world/core.h"

namespace tickwire::detail {

class Mirror;

/// What a client keeps for an entity that it writes.
struct Tenure {
  explicit Tenure(const ValueType& type) : confirmed(type) {}

  /// The server's values. All that arrives is stored here, and the fields that the client does not
  /// write are copied on, so its own writes are never echoed onto it.
  Boxed confirmed;
  /// The entity's fields as they were last copied from there.
  Imprint taken;
  /// How deeply it may have been written since the last proposal.
  Record::State written = Record::State::clean;
  /// The same since its passive fields were last checked.
  Record::State unchecked = Record::State::clean;
  /// A value that was written could not be sent.
  bool withheld = false;
  /// The last proposal was unreliable, and was made at `proposed`.
  bool unsettled = false;
  Tick proposed{};
  std::uint64_t reliable_sequence = 0;
  /// Its place in the list of those that need attention, while it is in that.
  std::optional<std::size_t> listed_at;
};

struct CopyAnnex : Annex {
  using Annex::Annex;

  /// By part, the version held.
  Table<PartIndex, Tick> versions;
  /// The newest tick as of which it has had every part.
  Tick complete{};
  /// What has arrived, and takes effect once the packet is whole.
  Standing next_standing;
  Lease next_lease;
  std::vector<std::size_t> arrived_fields;
  bool unsettled = false;
  std::unique_ptr<Tenure> tenure;
};

/// A client's side of the fields that it writes: it takes up leases, and sends what it wrote.
///
/// A proposal holds all the leased fields of fixed size. It goes unreliably if only unreliable ones
/// changed, and a reliable one follows when they come to rest.
class Proposer {
 public:
  explicit Proposer(Mirror& mirror) : mirror_(mirror) {}

  /// Gives the entity the server's values, and has the client write it under `lease`, if any.
  void set_lease(Record& record, const Lease& lease);
  /// A field that varies in size has changed among the server's values, by `edits` if any are
  /// given.
  void take_arrival(Record& record, std::size_t index, std::optional<Bytes> edits);
  /// Copies to the entity what has arrived for the fields that the client does not write.
  void refresh(Record& record);
  void forget(Record& record);
  void touch(Record& record, Record::State depth);

  /// Puts back the passive fields that were written through `edit`, and reports them.
  void undo_refused_writes();
  void propose_all();
  /// Makes sure that the server has what was written before it reads the next letter.
  void flush(Record& record);
  void each_written(absl::FunctionRef<void(EntityRef)> visit);

 private:
  enum class Change : std::uint8_t { none, unreliable, reliable };

  void accept(Record& record);
  void unlist(Tenure& tenure);
  void audit();
  void take_field(Record& record, std::size_t field);
  /// The same with no callback.
  void restore_field(Record& record, std::size_t field);
  void undo_refused_writes(Record& record);
  void propose(Record& record, bool settle);
  Change append_fixed(Record& record);
  bool append_releases(Record& record);
  bool append_varying(Record& record);
  void send(Record& record, bool reliably);

  Mirror& mirror_;
  /// The leased entities that were written, or have not come to rest.
  std::vector<Record*> busy_;
  std::uint64_t sequence_ = 0;
  FixedRow row_;
  std::vector<FieldFault> faults_;
  std::vector<std::byte> changes_;
  std::vector<std::byte> value_;
  std::vector<std::byte> letter_;
  ItemLog log_;
};

}  // namespace tickwire::detail
