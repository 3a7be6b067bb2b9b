#pragma once

#include <memory>
#include <vector>

#include "world/committer.h"
#include "world/guests.h"

namespace tickwire::detail {

/// What the server remembers of an owner's writes in the present epoch.
struct Tenancy {
  explicit Tenancy(const ValueType& type) : accepted(type) {}

  /// The leased fields as the owner has them.
  Boxed accepted;
  /// The server's own, when they last agreed with those.
  Imprint agreed;
  /// The epoch is not committed yet, and `accepted` is still the last one's.
  bool starting = true;
  bool taken_up = false;
  std::uint64_t sequence = 0;
  std::uint64_t reliable_sequence = 0;
};

/// The server's side of what owners write: it checks their proposals, and raises the epoch whenever
/// an owner's copy may differ from its own.
class Leases {
 public:
  explicit Leases(Authority& authority);

  void set_check(const Store& store, CheckHook hook);

  /// Starts a new epoch under the entity's present standing, or ends its lease.
  void renew(Record& record);
  /// Call it before each commit.
  void prepare_commit();

  /// These read the rest of a client's letter, and return false if it is malformed.
  bool take_accept(const Guest& from, BitReader& in);
  bool take_proposal(Guest& from, BitReader& in);

 private:
  enum class Verdict : std::uint8_t { accepted, corrected, refused, malformed };

  /// Null, and counted, if the letter is for a lease that has ended.
  Record* read_head(const Guest& from, BitReader& in);
  /// Raises the epoch, and says so, if the server has written a leased field.
  bool notice_overrule(Record& record);
  void overrule(Record& record);
  void prepare_commit(Record& record, ServerAnnex& annex);
  Verdict read_changes(Record& record, Guest& from, Tenancy& tenancy, BitReader& in);
  Verdict read_values(Record& record, Guest& from, Tenancy& tenancy, BitReader& in);
  Verdict run_check(Record& record, const Guest& from, Tenancy& tenancy);
  void apply(Record& record, Tenancy& tenancy, bool all_fields);

  Authority& authority_;
  Table<TypeIndex, std::shared_ptr<CheckHook>> checks_;
  Table<TypeIndex, FixedRow> rows_;
  /// The types of which some entity has been leased.
  std::vector<Store*> leasing_;
  std::uint64_t last_epoch_ = 0;
  /// Of the proposal at hand, by field.
  std::vector<bool> changed_;
  std::vector<bool> released_;
  /// None unless the field came as edits that can be logged.
  std::vector<Bytes> edits_;
  ItemLog log_;
  std::vector<FieldFault> faults_;
  Items measured_;
  Imprint offered_;
};

}  // namespace tickwire::detail
