#include "world/proposer.h"

#include <absl/strings/str_cat.h>

#include "world/audit.h"
#include "world/mirror.h"

namespace tickwire::detail {
namespace {

using State = Record::State;

/// Ticks without a change after which unreliable fields count as at rest.
constexpr std::int64_t kSettleTicks = 3;

CopyAnnex& copy_annex(const Record& record) {
  return static_cast<CopyAnnex&>(Store::of(record).annex(record));
}

bool may_send(const CopyAnnex& annex, const Field& field, std::size_t index) {
  return annex.lease.covers(field) && (field.options.detection != manual || annex.released[index]);
}

}  // namespace

void Proposer::take_field(Record& record, std::size_t field) {
  mirror_.watch.before(record, field);
  restore_field(record, field);
}

void Proposer::restore_field(Record& record, std::size_t field) {
  const Store& store = Store::of(record);
  Tenure& tenure = *copy_annex(record).tenure;
  mirror_.fields.copy(store.type.fields[field], tenure.confirmed.get(), store.value_of(record));
  tenure.taken.take(mirror_.fields, store.type, field, store.value_of(record));
}

void Proposer::set_lease(Record& record, const Lease& lease) {
  Store& store = Store::of(record);
  CopyAnnex& annex = copy_annex(record);
  const std::span<const Field> fields = store.type.fields;
  if (annex.tenure != nullptr) {
    for (std::size_t index = 0; index < fields.size(); ++index) take_field(record, index);
  } else {
    annex.tenure = std::make_unique<Tenure>(*store.type.value);
    for (std::size_t index = 0; index < fields.size(); ++index) {
      mirror_.fields.copy(fields[index], store.value_of(record), annex.tenure->confirmed.get());
      annex.tenure->taken.take(mirror_.fields, store.type, index, store.value_of(record));
    }
    ++store.leased;
  }
  annex.lease = lease;
  annex.arrived_fields.clear();
  if (lease.epoch == 0) return forget(record);

  mirror_.busy = true;
  record.state = State::leased;
  annex.released.assign(fields.size(), false);
  annex.row.reset(store.type);
  annex.row.quantise(store.value_of(record), faults_);
  annex.items.resize(store.layout.varying().size());
  for (std::size_t place = 0; place < annex.items.size(); ++place) {
    const Field& field = fields[store.layout.varying()[place]];
    annex.items[place] = {};
    if (lease.covers(field)) annex.items[place].restart(field, store.value_of(record));
  }
  Tenure& tenure = *annex.tenure;
  tenure.written = tenure.unchecked = State::clean;
  tenure.unsettled = false;
  accept(record);
}

void Proposer::accept(Record& record) {
  const CopyAnnex& annex = copy_annex(record);
  annex.tenure->reliable_sequence = ++sequence_;
  letter_.clear();
  replication::append_envelope(letter_, std::nullopt);
  append_numbers(letter_, LetterKind::accept, annex.id, annex.lease.epoch, sequence_);
  mirror_.send(replication::MailLane::letters, letter_).IgnoreError();
}

void Proposer::forget(Record& record) {
  const std::unique_ptr<Tenure> tenure = std::move(copy_annex(record).tenure);
  if (tenure == nullptr) return;
  record.state = State::passive;
  --Store::of(record).leased;
  unlist(*tenure);
}

void Proposer::touch(Record& record, State depth) {
  Tenure& tenure = *copy_annex(record).tenure;
  tenure.written = std::max(tenure.written, depth);
  tenure.unchecked = std::max(tenure.unchecked, depth);
  if (tenure.listed_at) return;
  tenure.listed_at = busy_.size();
  busy_.push_back(&record);
}

void Proposer::unlist(Tenure& tenure) {
  const std::optional<std::size_t> place = std::exchange(tenure.listed_at, std::nullopt);
  if (!place) return;
  busy_[*place] = busy_.back();
  busy_.pop_back();
  if (*place != busy_.size()) copy_annex(*busy_[*place]).tenure->listed_at = place;
}

void Proposer::take_arrival(Record& record, std::size_t index, std::optional<Bytes> edits) {
  CopyAnnex& annex = copy_annex(record);
  const Field& field = Store::of(record).type.fields[index];
  if (annex.lease.covers(field) || std::ranges::count(annex.arrived_fields, index) != 0) return;
  // Unless it may have been written, the entity's collection is what the edits were made for.
  if (edits && logs_edits(field) && annex.tenure->unchecked != State::deep &&
      mirror_.watch.apply(record, index, *edits, Source::server, &log_).ok() &&
      log_.status().ok()) {
    annex.tenure->taken.items(index).follow(log_);
  } else {
    annex.arrived_fields.push_back(index);
  }
}

void Proposer::refresh(Record& record) {
  CopyAnnex& annex = copy_annex(record);
  const std::span<const Field> fields = Store::of(record).type.fields;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (!fields[index].shape.varies() && !annex.lease.covers(fields[index]))
      take_field(record, index);
  }
  for (const std::size_t index : annex.arrived_fields) {
    if (!annex.lease.covers(fields[index])) take_field(record, index);
  }
  annex.arrived_fields.clear();
}

void Proposer::each_written(absl::FunctionRef<void(EntityRef)> visit) {
  // By index, because `visit` may write to more.
  for (std::size_t i = 0; i < busy_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Record* record = busy_[i];
    if (record->id != EntityId{} && copy_annex(*record).tenure->written != State::clean)
      visit(EntityRef(*record));
  }
}

void Proposer::undo_refused_writes() {
  for (Record* record : busy_) undo_refused_writes(*record);
}

// Only `edit` gives access to a passive field, and it counts as a deep write.
void Proposer::undo_refused_writes(Record& record) {
  Store& store = Store::of(record);
  const CopyAnnex& annex = copy_annex(record);
  if (std::exchange(annex.tenure->unchecked, State::clean) != State::deep) return;
  for (std::size_t index = 0; index < store.type.fields.size(); ++index) {
    if (annex.lease.covers(store.type.fields[index]) ||
        annex.tenure->taken.matches(mirror_.fields, store.type, index, store.value_of(record))) {
      continue;
    }
    restore_field(record, index);
    store.report(index, annex.id, [] {
      return std::string("is passive on this client, so the write to it was undone");
    });
  }
}

void Proposer::audit() {
  for (const std::unique_ptr<Store>& store : mirror_.stores) {
    for (Record* record :
         store->records().first(store->leased == 0 ? 0 : store->records().size())) {
      if (record->id == EntityId{} || record->state != State::leased) continue;
      CopyAnnex& annex = copy_annex(*record);
      if (annex.tenure->written == State::clean && !annex.tenure->withheld)
        report_unmarked(*record, annex.row);
    }
  }
}

void Proposer::propose_all() {
  if (mirror_.auditing) audit();
  const Tick now = mirror_.frames.tick();
  const auto tick_rate =
      static_cast<int>(std::lround(1 / to_seconds(mirror_.frames.tick_period())));
  for (Record* record : busy_) {
    const Tenure& tenure = *copy_annex(*record).tenure;
    const std::int64_t period =
        replication::period_of(Store::of(*record).type.options.rate, tick_rate);
    if (now - tenure.proposed < period) continue;
    if (tenure.written != State::clean) propose(*record, false);
    if (tenure.unsettled && now - tenure.proposed >= period + kSettleTicks) propose(*record, true);
  }
  // Backwards, because the last takes the place of one that goes.
  for (std::size_t i = busy_.size(); i-- > 0;) {
    Tenure& tenure = *copy_annex(*busy_[i]).tenure;
    if (tenure.written == State::clean && !tenure.unsettled) unlist(tenure);
  }
}

void Proposer::flush(Record& record) {
  if (record.state != State::leased) return;
  // A reference from an edit is good until the tick ends, so what was written stays written.
  Tenure& tenure = *copy_annex(record).tenure;
  const auto marks = std::pair(tenure.written, tenure.unchecked);
  propose(record, true);
  std::tie(tenure.written, tenure.unchecked) = marks;
}

void Proposer::propose(Record& record, bool settle) {
  undo_refused_writes(record);
  CopyAnnex& annex = copy_annex(record);
  changes_.clear();
  const Change fixed = append_fixed(record);
  const bool released = append_releases(record);
  const bool varied = append_varying(record);
  annex.tenure->written = State::clean;
  annex.released.assign(annex.released.size(), false);
  const bool reliably = settle || released || varied || fixed == Change::reliable;
  if (released || varied || fixed != Change::none || (settle && annex.tenure->unsettled))
    send(record, reliably);
}

Proposer::Change Proposer::append_fixed(Record& record) {
  Store& store = Store::of(record);
  CopyAnnex& annex = copy_annex(record);
  row_ = annex.row;
  faults_.clear();
  row_.quantise(store.value_of(record), faults_);
  for (const FieldFault& fault : faults_) store.report(fault, annex.id);
  Change change = Change::none;
  for (std::size_t index = 0; index < store.type.fields.size(); ++index) {
    const Field& field = store.type.fields[index];
    if (may_send(annex, field, index) && row_.differs(annex.row, index)) {
      std::ranges::copy(row_.lanes(index), annex.row.lanes(index).begin());
      change = std::max(change,
                        field.options.delivery == reliable ? Change::reliable : Change::unreliable);
    }
    if (annex.lease.covers(field)) annex.row.append_field(index, changes_);
  }
  return change;
}

bool Proposer::append_releases(Record& record) {
  const std::vector<bool>& released = copy_annex(record).released;
  const auto count = std::ranges::count(released, true);
  append_numbers(changes_, count);
  for (std::size_t index = 0; index < released.size(); ++index) {
    if (released[index]) append_numbers(changes_, index);
  }
  return count != 0;
}

bool Proposer::append_varying(Record& record) {
  Store& store = Store::of(record);
  CopyAnnex& annex = copy_annex(record);
  Fields& fields = mirror_.fields;
  bool compare = annex.tenure->written == State::deep;
  if (!compare && std::ranges::none_of(annex.items, &SentItems::written)) return false;
  // A value that was withheld may fit, now that another has changed.
  compare |= std::exchange(annex.tenure->withheld, false);
  std::size_t total = 0;
  for (const SentItems& sent : annex.items) total += sent.known.size();
  const std::size_t start = changes_.size();
  for (std::size_t place = 0; place < annex.items.size(); ++place) {
    const std::size_t index = store.layout.varying()[place];
    const Field& field = store.type.fields[index];
    SentItems& sent = annex.items[place];
    if (!may_send(annex, field, index) || !(compare || sent.written())) continue;
    absl::StatusOr<Fields::Change> change =
        fields.find_change(field, store.value_of(record), sent, compare);
    const bool any = change.ok() && change->any;
    const std::size_t grown = any ? total - sent.known.size() + change->size : total;
    if (any && grown > kMaxOwnerValueBytes) {
      change = absl::InvalidArgumentError(absl::StrCat("the owner's values would take ", grown,
                                                       " bytes, and the limit is ",
                                                       kMaxOwnerValueBytes));
    }
    if (!change.ok()) {
      sent.forget_writes(false);
      annex.tenure->withheld = true;
      store.report(index, annex.id,
                   [&] { return absl::StrCat("cannot be sent: ", change.status().message()); });
      continue;
    }
    if (any) {
      if (change->clamped) store.report({.field = index}, annex.id);
      const bool edits = !change->edits.empty();
      value_.assign(change->edits.begin(), change->edits.end());
      if (!edits) fields.scanned().append_whole(field, value_);
      append_numbers(changes_, (2 * index) + (edits ? 1 : 0), value_.size());
      append_bytes(changes_, value_);
    }
    fields.note_sent(*change, sent);
    total = grown;
  }
  return changes_.size() != start;
}

void Proposer::send(Record& record, bool reliably) {
  const CopyAnnex& annex = copy_annex(record);
  Tenure& tenure = *annex.tenure;
  letter_.clear();
  replication::append_envelope(letter_, std::nullopt);
  append_numbers(letter_, LetterKind::proposal, annex.id, annex.lease.epoch, ++sequence_,
                 reliably ? 0 : tenure.reliable_sequence);
  append_bytes(letter_, changes_);
  if (reliably) tenure.reliable_sequence = sequence_;
  tenure.unsettled = !reliably;
  tenure.proposed = mirror_.frames.tick();
  const absl::Status sent = mirror_.send(
      reliably ? replication::MailLane::letters : replication::MailLane::cards, letter_);
  if (!absl::IsInvalidArgument(sent)) return;
  // Later edits would build on this one. A second acceptance makes the server start a new epoch.
  mirror_.scheduler.report(absl::InvalidArgumentError(
      absl::StrCat("what this client wrote to entity ", static_cast<std::uint64_t>(annex.id),
                   " was undone: ", sent.message())));
  accept(record);
}

}  // namespace tickwire::detail
