// Commits what an entity has beside its row.

#include <absl/strings/str_cat.h>

#include "world/authority.h"
#include "world/committer.h"
#include "world/letter.h"

namespace tickwire::detail {
namespace {

template <typename Append>
replication::Extent add_bytes(replication::Batch& batch, Append append) {
  const std::size_t start = batch.bytes.size();
  append(batch.bytes);
  return {start, batch.bytes.size() - start};
}

/// Adds a part to the batch, with what `append` adds to its bytes as the whole.
template <typename Append>
replication::PartChange& add_part(replication::Batch& batch, const Record& record, PartIndex part,
                                  Append append) {
  return batch.parts.emplace_back(
      replication::PartChange{.entity = replication::EntityIndex{record.index},
                              .part = part,
                              .whole = add_bytes(batch, append)});
}

void append_releases(const EntityType& type, const Annex& annex, Readers readers,
                     std::vector<std::byte>& out) {
  for (std::size_t field = 0; field < type.fields.size(); ++field) {
    if (type.fields[field].options.readers != readers || annex.releases[field] == 0) continue;
    append_numbers(out, field, annex.releases[field]);
  }
}

bool is_held_back(const Record& record, const Annex& annex, const Field& field, std::size_t index) {
  return field.options.detection == manual && !annex.released[index] && !record.fresh;
}

}  // namespace

void Committer::commit_parts(Record& record, replication::Batch& batch) {
  using Out = std::vector<std::byte>;
  ServerAnnex& annex = annex_of(record);
  const std::size_t before = batch.parts.size();
  const auto commit_if = [&](bool& changed, PartIndex part, auto append) {
    if (std::exchange(changed, false)) add_part(batch, record, part, append);
  };
  commit_if(annex.standing_changed, PartIndex::standing,
            [&](Out& out) { annex.standing.append_to(out); });
  commit_if(annex.lease_changed, PartIndex::lease, [&](Out& out) { annex.lease.append_to(out); });
  commit_if(annex.releases_changed, PartIndex::releases,
            [&](Out& out) { append_releases(store_->type, annex, Readers::all, out); });
  commit_if(annex.owner_releases_changed, PartIndex::owner_releases,
            [&](Out& out) { append_releases(store_->type, annex, Readers::owner, out); });
  if (store_->layout.has_owner_row()) commit_owner_row(record, batch);
  const bool deep = std::exchange(annex.was_deep, false) || record.state == Record::State::deep;
  for (std::size_t place = 0; place < annex.items.size(); ++place) {
    if (deep || annex.items[place].written()) commit_varying(record, place, deep, batch);
  }
  annex.urgent = false;
  if (batch.parts.size() != before) record.tick = batch.tick;
}

void Committer::commit_owner_row(Record& record, replication::Batch& batch) {
  ServerAnnex& annex = annex_of(record);
  const std::span<const Field> fields = store_->type.fields;
  if (record.fresh) annex.row.reset(store_->type);
  row_ = annex.row;
  faults_.clear();
  row_.quantise(store_->value_of(record), Readers::owner, faults_);
  for (const FieldFault& fault : faults_) store_->report(fault, annex.id);
  bool changed = record.fresh;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (is_held_back(record, annex, fields[index], index) || !row_.differs(annex.row, index))
      continue;
    std::ranges::copy(row_.lanes(index), annex.row.lanes(index).begin());
    changed = true;
  }
  if (!changed) return;
  add_part(batch, record, PartIndex::owner_row, [&](std::vector<std::byte>& out) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
      if (fields[index].options.readers == Readers::owner) annex.row.append_field(index, out);
    }
  });
}

void Committer::commit_varying(Record& record, std::size_t place, bool deep,
                               replication::Batch& batch) {
  using Out = std::vector<std::byte>;
  ServerAnnex& annex = annex_of(record);
  const std::size_t index = store_->layout.varying()[place];
  const Field& field = store_->type.fields[index];
  if (is_held_back(record, annex, field, index)) return;
  Fields& fields = store_->core.fields;
  SentItems& sent = annex.items[place];
  // A tap is shown the whole of each value that changes.
  const bool compare = deep || !store_->core.authority("a commit").wiretaps.empty();
  const absl::StatusOr<Fields::Change> change =
      fields.find_change(field, store_->value_of(record), sent, compare);
  if (!change.ok()) {
    sent.forget_writes(false);
    return store_->report(index, annex.id, [&] {
      return absl::StrCat("cannot be sent, so clients keep its last good value: ",
                          change.status().message());
    });
  }
  if (change->clamped) store_->report({.field = index}, annex.id);
  if (change->any || record.fresh) {
    const bool followed = std::exchange(sent.followed, change->log != nullptr);
    replication::PartChange& part =
        add_part(batch, record, Layout::part_of_varying(place), [&](Out& out) {
          if (change->log == nullptr) fields.scanned().append_whole(field, out);
        });
    part.edits = add_bytes(batch, [&](Out& out) { append_bytes(out, change->edits); });
    part.journal = add_bytes(batch, [&](Out& out) {
      if (change->log == nullptr) return;
      WholeValue::append_journal(followed ? nullptr : &sent.known.get(), *change->log, out);
    });
  }
  fields.note_sent(*change, sent);
}

}  // namespace tickwire::detail
