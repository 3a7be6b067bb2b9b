#include "world/watch.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "world/core.h"

namespace tickwire::detail {
namespace {

std::uint32_t changes_of(const Record& record, Reach member) {
  const Store& store = Store::of(record);
  std::uint32_t sum = 0;
  store.each_field(member, [&](std::size_t field) { sum += store.annex(record).changes[field]; });
  return sum;
}

Task<absl::Status> wait_for_change(EntityRef entity, Reach member, std::uint32_t seen) {
  while (entity) {
    const Record& record = entity.record();
    const Store& store = Store::of(record);
    if (changes_of(record, member) != seen) co_return absl::OkStatus();
    if (!store.core.ended.ok()) co_return store.core.ended;
    const Signal::Wait change = store.annex(record).changed.wait();
    co_await change;
  }
  co_return absl::NotFoundError("the entity has gone");
}

}  // namespace

Task<absl::Status> await_change(Record& record, Reach member) {
  Store& store = Store::of(record);
  store.core.watch.add(store, member, nullptr);
  store.core.annex(record).changes.resize(store.type.fields.size());
  return wait_for_change(EntityRef(record), member, changes_of(record, member));
}

void load_logged(Bytes side, absl::FunctionRef<void(BitInputArchive&)> load) {
  if (const absl::Status status = side.empty() ? absl::OkStatus() : load_own(side, load);
      !status.ok()) {
    throw std::runtime_error(
        absl::StrCat("an item does not load what it saves: ", status.message()));
  }
}

void Watch::Mark::clear() {
  kept = forced = changed = false;
  if (history == nullptr) return;
  history->log.clear();
  history->was_replaced = false;
}

void Watch::add(Store& store, Reach member, ChangeCallback callback) {
  enlist(store, member, {.on_change = std::move(callback)});
}

void Watch::add_items(Store& store, Reach member, ItemCallback callback) {
  store.each_field(member, [&](std::size_t index) {
    const Field& field = store.type.fields[index];
    if (field.shape.varies() && logs_edits(field)) return;
    throw UsageError("field " + quote(field.name) + " of entity type " + quote(store.type.name) +
                     " is not sent item by item: use on_change");
  });
  enlist(store, member, {.on_item = std::move(callback)});
}

void Watch::enlist(Store& store, Reach member, Watcher watcher) {
  types_.resize(core_.stores.size());
  Type& type = types_[store.index];
  type.needs.resize(store.type.fields.size());
  store.each_field(member, [&](std::size_t index) {
    const Field& field = store.type.fields[index];
    Needs& needs = type.needs[index];
    watcher.fields.push_back(index);
    if (!needs.any()) type.fields.push_back(index);
    (!watcher.on_change && field.shape.varies() && logs_edits(field) ? needs.log : needs.copy) =
        true;
  });
  if (watcher.fields.empty()) {
    throw UsageError("this member of entity type " + quote(store.type.name) +
                     " never changes by the network: name it in serialize");
  }
  store.watched = true;
  if (watcher.on_change || watcher.on_item)
    type.watchers.push_back(std::make_unique<Watcher>(std::move(watcher)));
}

Watch::History& Watch::history_of(Mark& mark) {
  if (mark.history == nullptr) mark.history = std::make_unique<History>();
  return *mark.history;
}

Watch::Entry* Watch::entry_for(Record& record, std::size_t field) {
  const Store& store = Store::of(record);
  if (!store.watched || record.fresh || !types_[store.index].needs[field].any()) return nullptr;
  Type& type = types_[store.index];
  type.entry_of.resize(store.records().size());
  Entry*& entry = type.entry_of[record.place];
  if (entry != nullptr) return entry;
  if (type.used == type.entries.size()) type.entries.push_back(std::make_unique<Entry>(store.type));
  entry = type.entries[type.used++].get();
  entry->record = &record;
  entry->entity = EntityRef(record);
  pending_.push_back(entry);
  return entry;
}

void Watch::keep(Entry& entry, std::size_t field) {
  if (std::exchange(entry.marks[field].kept, true)) return;
  const Store& store = Store::of(*entry.record);
  core_.fields.copy(store.type.fields[field], store.value_of(*entry.record), entry.before.get());
}

void Watch::before_fixed(Record& record) {
  const Store& store = Store::of(record);
  if (!store.watched) return;
  for (const std::size_t field : types_[store.index].fields) {
    if (!store.type.fields[field].shape.varies()) before(record, field);
  }
}

void Watch::before(Record& record, std::size_t field) {
  Entry* entry = entry_for(record, field);
  if (entry == nullptr) return;
  const Store& store = Store::of(record);
  const Needs needs = types_[store.index].needs[field];
  if (needs.copy) keep(*entry, field);
  if (!needs.log) return;
  History& history = history_of(entry->marks[field]);
  if (std::exchange(history.was_replaced, true)) return;
  history.log.fail(history.replaced.save(store.type.fields[field], store.value_of(record),
                                         history.replaced.bytes().size()));
}

absl::Status Watch::apply(Record& record, std::size_t field, Bytes edits, Source source,
                          ItemLog* log) {
  const Store& store = Store::of(record);
  History* history = nullptr;
  if (Entry* entry = entry_for(record, field)) {
    const Needs needs = types_[store.index].needs[field];
    if (needs.copy) keep(*entry, field);
    if (needs.log && !history_of(entry->marks[field]).was_replaced)
      history = entry->marks[field].history.get();
  }
  if (history != nullptr && log == nullptr) log = &log_;
  absl::Status status =
      apply_and_log(store.type.fields[field], edits, source, store.value_of(record), log);
  if (history != nullptr) history->log.add(*log);
  return status;
}

void Watch::force(Record& record, std::size_t field) {
  if (Entry* entry = entry_for(record, field)) entry->marks[field].forced = true;
}

bool Watch::finish_log(Entry& entry, std::size_t field) {
  History* history = entry.marks[field].history.get();
  if (history == nullptr) return false;
  Store& store = Store::of(*entry.record);
  ItemLog& log = history->log;
  if (history->was_replaced && log.status().ok()) {
    Fields& fields = core_.fields;
    log.fail(fields.scan(store.type.fields[field], store.value_of(*entry.record), history->replaced)
                 .status());
    if (log.status().ok()) log.add(fields.runs(), history->replaced, fields.scanned());
  }
  if (log.status().ok()) return log.size() != 0;
  store.report(field, entry.entity.id(), [&] {
    return absl::StrCat("cannot be saved, so on_items has missed changes: ",
                        log.status().message());
  });
  return true;
}

bool Watch::find_changes(Entry& entry, const Type& type) {
  Record& record = *entry.record;
  const Store& store = Store::of(record);
  bool any = false;
  for (const std::size_t index : type.fields) {
    const Field& field = store.type.fields[index];
    if (Core::writes(record, field)) continue;
    Mark& mark = entry.marks[index];
    const bool logged = finish_log(entry, index);
    mark.changed = mark.forced || (mark.kept ? !core_.fields.same(field, entry.before.get(),
                                                                  store.value_of(record))
                                             : logged);
    any |= mark.changed;
    if (mark.changed && record.annexed && !store.annex(record).changes.empty()) {
      ++store.annex(record).changes[index];
    }
  }
  return any;
}

void Watch::notify(Entry& entry, const Watcher& watcher) {
  const auto guarded = [&](const auto& call) {
    try {
      call();
    } catch (...) {
      core_.scheduler.report(current_exception_status("a change callback"));
    }
  };
  if (watcher.on_change) {
    for (const std::size_t field : watcher.fields) keep(entry, field);
    return guarded([&] { watcher.on_change(*entry.record, entry.before.get()); });
  }
  const std::size_t field = watcher.fields.front();
  const FieldOptions& options = Store::of(*entry.record).type.fields[field].options;
  const ItemLog& log = history_of(entry.marks[field]).log;
  for (std::size_t place = 0; place < log.size() && entry.entity; ++place) {
    guarded([&] { watcher.on_item(*entry.record, options, log[place]); });
  }
}

void Watch::notify(Entry& entry, const Type& type) {
  for (std::size_t i = 0, end = type.watchers.size(); i < end && entry.entity; ++i) {
    const Watcher& watcher = *type.watchers[i];
    if (std::ranges::any_of(watcher.fields, [&](std::size_t f) { return entry.marks[f].changed; }))
      notify(entry, watcher);
  }
  if (entry.entity && entry.record->annexed) core_.annex(*entry.record).changed.resume_all();
}

void Watch::fire() {
  for (Entry* entry : pending_) {
    Type& type = types_[Store::of(*entry->record).index];
    if (entry->entity && find_changes(*entry, type)) notify(*entry, type);
    for (const std::size_t field : type.fields) entry->marks[field].clear();
    type.entry_of[entry->record->place] = nullptr;
    type.used = 0;
  }
  pending_.clear();
}

}  // namespace tickwire::detail
