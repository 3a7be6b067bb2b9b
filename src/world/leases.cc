#include "world/leases.h"

#include "world/authority.h"

namespace tickwire::detail {
namespace {

/// What a client's proposals may cost the server, in bytes of the values that they touch: room for
/// the largest value at every tick, and for a few seconds of that at once.
constexpr double kWriteBytesPerSecond = 4 << 20U;
constexpr double kWriteBurstBytes = 4 * kWriteBytesPerSecond;
constexpr double kProposalBytes = 64;

/// Visits each field that a lease covers, with its index.
template <typename Visit>
void each_leased(const Store& store, const Lease& lease, Visit visit) {
  for (std::size_t index = 0; index < store.type.fields.size(); ++index) {
    if (lease.covers(store.type.fields[index])) visit(store.type.fields[index], index);
  }
}

}  // namespace

Leases::Leases(Authority& authority) : authority_(authority), checks_(authority.stores.size()) {
  for (const std::unique_ptr<Store>& store : authority.stores) rows_.emplace_back(store->type);
}

void Leases::set_check(const Store& store, CheckHook hook) {
  checks_[store.index] = std::make_shared<CheckHook>(std::move(hook));
}

void Leases::renew(Record& record) {
  Store& store = Store::of(record);
  ServerAnnex& annex = authority_.server_annex(record);
  const ActiveSide side = annex.standing.active_side;
  const bool leased = annex.standing.owner != PeerId{} &&
                      (side == ActiveSide::owner || store.layout.owner_writes());
  if (!leased && annex.tenancy == nullptr) return;
  annex.lease = leased ? Lease{.epoch = ++last_epoch_, .active_side = side} : Lease{};
  annex.tenancy = leased ? std::make_shared<Tenancy>(*store.type.value) : nullptr;
  annex.lease_changed = annex.urgent = true;
  // The owner must start from what the server has, so nothing of that is held back.
  each_leased(store, annex.lease,
              [&](const Field&, std::size_t index) { annex.released[index] = true; });
  authority_.touch(record, Record::State::deep);
  if (std::ranges::count(leasing_, &store) == 0) leasing_.push_back(&store);
}

void Leases::overrule(Record& record) {
  ++authority_.call_stats.writes_overruled;
  renew(record);
}

bool Leases::notice_overrule(Record& record) {
  const Store& store = Store::of(record);
  ServerAnnex& annex = authority_.server_annex(record);
  if (record.state == Record::State::clean || annex.tenancy->starting) return false;
  // Long values are compared once for each write to them, and not for each letter of a flood.
  const bool deep = std::exchange(record.state, Record::State::dirty) == Record::State::deep;
  annex.was_deep |= deep;
  bool same = true;
  each_leased(store, annex.lease, [&](const Field& field, std::size_t index) {
    if (!same || (field.shape.varies() && !deep)) return;
    same =
        annex.tenancy->agreed.matches(authority_.fields, store.type, index, store.value_of(record));
  });
  if (!same) overrule(record);
  return !same;
}

void Leases::prepare_commit() {
  for (Store* store : leasing_) {
    for (Record* record : store->dirty()) {
      if (record->id == EntityId{} || !record->annexed) continue;
      ServerAnnex& annex = authority_.server_annex(*record);
      if (annex.tenancy != nullptr) prepare_commit(*record, annex);
    }
  }
}

void Leases::prepare_commit(Record& record, ServerAnnex& annex) {
  // A pointer from an edit is good until now.
  if (annex.was_deep) record.state = Record::State::deep;
  notice_overrule(record);
  if (!std::exchange(annex.tenancy->starting, false)) return;
  const Store& store = Store::of(record);
  each_leased(store, annex.lease, [&](const Field& field, std::size_t index) {
    authority_.fields.copy(field, store.value_of(record), annex.tenancy->accepted.get());
    annex.tenancy->agreed.take(authority_.fields, store.type, index, store.value_of(record));
  });
}

Record* Leases::read_head(const Guest& from, BitReader& in) {
  Record* record = authority_.find(EntityId{in.read_varint()});
  const std::uint64_t epoch = in.read_varint();
  if (record != nullptr && record->annexed && !from.join_failed) {
    const ServerAnnex& annex = authority_.server_annex(*record);
    if (annex.standing.owner == from.peer.id() && annex.tenancy != nullptr &&
        annex.lease.epoch == epoch && !annex.tenancy->starting && !notice_overrule(*record)) {
      return record;
    }
  }
  ++authority_.call_stats.writes_stale;
  return nullptr;
}

bool Leases::take_accept(const Guest& from, BitReader& in) {
  Record* record = read_head(from, in);
  const std::uint64_t sequence = in.read_varint();
  if (record == nullptr || in.failed()) return !in.failed();
  Tenancy& tenancy = *authority_.server_annex(*record).tenancy;
  // The owner has lost sight of it and started afresh, perhaps from before its own last writes.
  if (std::exchange(tenancy.taken_up, true)) {
    renew(*record);
  } else {
    tenancy.sequence = tenancy.reliable_sequence = sequence;
  }
  return true;
}

bool Leases::take_proposal(Guest& from, BitReader& in) {
  Record* record = read_head(from, in);
  const std::uint64_t sequence = in.read_varint();
  const std::uint64_t after = in.read_varint();
  if (record == nullptr || in.failed()) return !in.failed();
  // A hook may end the lease, so this holds on to it.
  const std::shared_ptr<Tenancy> tenancy = authority_.server_annex(*record).tenancy;
  if (after != 0 && (after != tenancy->reliable_sequence || sequence <= tenancy->sequence)) {
    ++authority_.call_stats.writes_stale;
    return true;
  }
  tenancy->sequence = sequence;
  if (after == 0) tenancy->reliable_sequence = sequence;

  const EntityRef entity(*record);
  const auto stands = [&] { return entity && authority_.server_annex(*record).tenancy == tenancy; };
  Verdict verdict = read_changes(*record, from, *tenancy, in);
  if (verdict == Verdict::accepted) verdict = run_check(*record, from, *tenancy);
  if (!stands()) return true;
  if (verdict <= Verdict::corrected) apply(*record, *tenancy, verdict == Verdict::corrected);
  if (verdict == Verdict::accepted) {
    ++authority_.call_stats.writes_accepted;
  } else {
    overrule(*record);
  }
  authority_.watch.fire();
  return verdict != Verdict::malformed;
}

Leases::Verdict Leases::read_changes(Record& record, Guest& from, Tenancy& tenancy, BitReader& in) {
  const Store& store = Store::of(record);
  const std::span<const Field> fields = store.type.fields;
  const Lease lease = store.annex(record).lease;
  std::byte* value = store.value_of(record);
  std::byte* proposed = tenancy.accepted.get();
  changed_.assign(fields.size(), false);
  released_.assign(fields.size(), false);
  edits_.assign(fields.size(), {});

  // A field whose lanes are the server's own keeps the server's exact value.
  FixedRow& row = rows_[store.index];
  row.quantise(value, faults_);
  each_leased(store, lease, [&](const Field&, std::size_t index) {
    changed_[index] = row.read_field(index, in);
  });
  for (const Readers readers : {Readers::all, Readers::owner}) row.dequantise(proposed, readers);
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (!fields[index].shape.varies() && !changed_[index])
      authority_.fields.copy(fields[index], value, proposed);
  }
  for (std::uint64_t left = in.read_varint(); left > 0; --left) {
    const std::uint64_t index = in.read_varint();
    if (in.failed() || index >= fields.size() || !lease.covers(fields[index]))
      return Verdict::malformed;
    released_[index] = true;
  }
  if (in.failed()) return Verdict::malformed;
  faults_.clear();
  row.quantise(proposed, faults_);
  const bool faulty =
      std::ranges::any_of(faults_, [&](const FieldFault& fault) { return changed_[fault.field]; });
  faults_.clear();
  return faulty ? Verdict::refused : read_values(record, from, tenancy, in);
}

Leases::Verdict Leases::read_values(Record& record, Guest& from, Tenancy& tenancy, BitReader& in) {
  const Store& store = Store::of(record);
  const ServerAnnex& annex = authority_.server_annex(record);
  std::byte* proposed = tenancy.accepted.get();
  const bool any = in.bits_left() > 0;
  const auto charge = [&](double bytes) {
    return from.writes.take(bytes, {kWriteBytesPerSecond, kWriteBurstBytes},
                            authority_.scheduler.now());
  };
  std::size_t total = 0;
  for (const std::size_t index : store.layout.varying()) {
    if (annex.lease.covers(store.type.fields[index])) total += tenancy.agreed.items(index).size();
  }
  // A check walks all the values. An edit at most moves the items after it, which is far quicker.
  constexpr std::size_t kMovesForAWalk = 16;
  const bool checked = checks_[store.index] != nullptr;
  const std::size_t held = std::min(total, kMaxOwnerValueBytes);
  const std::size_t moved = any ? held / kMovesForAWalk : 0;
  const std::size_t work = (checked ? held : moved) + (in.bits_left() / 8);
  if (!charge(kProposalBytes + static_cast<double>(work))) return Verdict::refused;
  if (!any) return Verdict::accepted;
  while (in.bits_left() > 0) {
    const std::uint64_t word = in.read_varint();
    const Bytes bytes = in.take(in.read_varint());
    const std::uint64_t index = word / 2;
    if (in.failed() || index >= changed_.size() || changed_[index]) return Verdict::malformed;
    const Field& field = store.type.fields[index];
    if (!field.shape.varies() || !annex.lease.covers(field)) return Verdict::malformed;
    changed_[index] = true;
    if (word % 2 == 1 && logs_edits(field)) {
      if (!apply_and_log(field, bytes, Source::client, proposed, &log_).ok() || !log_.status().ok())
        return Verdict::refused;
      edits_[index] = bytes;
      total += static_cast<std::size_t>(log_.added_bytes());
      continue;
    }
    const auto apply_change = word % 2 == 1 ? apply_edits : apply_whole;
    const std::size_t walked = checked ? 0 : tenancy.agreed.items(index).size();
    if (!charge(static_cast<double>(walked)) ||
        !apply_change(field, bytes, Source::client, proposed).ok() ||
        !measured_.save(field, proposed).ok()) {
      return Verdict::refused;
    }
    total += measured_.bytes().size() - tenancy.agreed.items(index).size();
  }
  return total <= kMaxOwnerValueBytes ? Verdict::accepted : Verdict::refused;
}

Leases::Verdict Leases::run_check(Record& record, const Guest& from, Tenancy& tenancy) {
  const Store& store = Store::of(record);
  const std::shared_ptr<CheckHook> check = checks_[store.index];
  const auto any = [](const std::vector<bool>& marks) {
    return std::ranges::count(marks, true) != 0;
  };
  if (check == nullptr || !(any(changed_) || any(released_))) return Verdict::accepted;
  const Lease lease = store.annex(record).lease;
  std::byte* proposed = tenancy.accepted.get();
  each_leased(store, lease, [&](const Field& /*field*/, std::size_t index) {
    offered_.take(authority_.fields, store.type, index, proposed);
  });
  try {
    if (!(*check)(record, from.peer, proposed)) return Verdict::refused;
  } catch (...) {
    authority_.scheduler.report(current_exception_status("a check of an owner's write"));
    return Verdict::refused;
  }
  bool same = true;
  each_leased(store, lease, [&](const Field& /*field*/, std::size_t index) {
    same = same && offered_.matches(authority_.fields, store.type, index, proposed);
  });
  return same ? Verdict::accepted : Verdict::corrected;
}

void Leases::apply(Record& record, Tenancy& tenancy, bool all_fields) {
  const Store& store = Store::of(record);
  ServerAnnex& annex = authority_.server_annex(record);
  // The check may have altered the proposal, or written to the entity itself.
  const bool as_proposed = !all_fields && record.state != Record::State::deep;
  each_leased(store, annex.lease, [&](const Field& field, std::size_t index) {
    if (released_[index]) {
      authority_.watch.force(record, index);
      authority_.release(record, index);
    }
    if (!changed_[index] && !all_fields) return;
    annex.released[index] = true;
    authority_.touch(record, Record::State::dirty);
    SentItems* sent = field.shape.varies() ? &annex.items[store.layout.place_of(index)] : nullptr;
    if (sent != nullptr && as_proposed && !edits_[index].empty() &&
        authority_.watch.apply(record, index, edits_[index], Source::client, &log_).ok() &&
        log_.status().ok()) {
      KnownItems& agreed = tenancy.agreed.items(index);
      sent->note(field, agreed.count(), log_);
      return agreed.follow(log_);
    }
    authority_.watch.before(record, index);
    authority_.fields.copy(field, tenancy.accepted.get(), store.value_of(record));
    tenancy.agreed.take(authority_.fields, store.type, index, store.value_of(record));
    if (sent != nullptr) sent->mark();
  });
}

}  // namespace tickwire::detail
