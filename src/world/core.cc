#include "world/core.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tickwire/frame/tick_clock.h"
#include "world/undeclared.h"

namespace tickwire::detail {

absl::Status Core::check(const Schema& schema, int tick_rate) {
  if (tick_rate < 1 || tick_rate > kMaxTickRate) {
    return absl::InvalidArgumentError(
        absl::StrCat("the tick rate is ", tick_rate, ": give one from 1 to ", kMaxTickRate));
  }
  return schema.status();
}

Core::Core(const Schema& given, Timing timing)
    : schema(given.seal()),
      own_scheduler_(timing.scheduler != nullptr
                         ? nullptr
                         : std::make_unique<Scheduler>(timing.start, std::move(timing.reporter))),
      scheduler(timing.scheduler != nullptr ? *timing.scheduler : *own_scheduler_),
      frames(scheduler, TickClock({}, timing.tick_rate).period()),
      scope(scheduler) {
  for (const EntityType& type : schema.entity_types()) {
    stores.push_back(std::make_unique<Store>(*this, stores.next_index(), type));
    stores_by_type_[type.value] = stores.back().get();
  }
  frames.add(*this);
}

Authority& Core::authority(const char* call) {
  throw UsageError(absl::StrCat(call, " is for the server's world, and this one is a client's"));
}

Store& Core::store_of(const ValueType& type) {
  if (const auto found = stores_by_type_.find(&type); found != stores_by_type_.end())
    return *found->second;
  throw UsageError(undeclared(type, "an entity type", "entity"));
}

bool Core::make(Record& unused, EntityId id, Record::State state) {
  if (!by_id.try_emplace(id, &unused).second) return false;
  // The type's constructor may throw.
  absl::Cleanup undo = [&] { by_id.erase(id); };
  Store::of(unused).make(unused, id, state);
  std::move(undo).Cancel();
  arrivals.notify_all();
  return true;
}

Record* Core::find(EntityId id) const {
  const auto found = by_id.find(id);
  return found == by_id.end() ? nullptr : found->second;
}

void Core::raise(World::Event event, EntityRef entity) {
  if (!entity) return;
  Record& record = entity.record();
  Store::of(record).callbacks(event).call(scheduler, entity, record);
}

void Core::announce_leave(Record& record) {
  record.leaving = true;
  const EntityRef entity(record);
  raise(World::Event::leave, entity);
  on_any_leave.call(scheduler, entity, entity);
}

void Core::withdraw(Record& record) {
  by_id.erase(record.id);
  Store::of(record).hide(record);
  if (!record.annexed) return;
  annex(record).changed.notify_all();
  annex(record).tasks.cancel();
}

void Core::retire(Record& record) {
  if (record.annexed) {
    // Out of the lists, but a last commit may still want to know what it was.
    const Standing last = annex(record).standing;
    set_standing(record, {});
    annex(record).standing = last;
  }
  Store::of(record).retire(record);
}

Annex& Core::annex(Record& record) {
  Store& store = Store::of(record);
  if (!record.annexed) store.attach(record, make_annex(record));
  return store.annex(record);
}

Standing Core::standing_of(const Record& record) {
  return record.annexed ? Store::of(record).annex(record).standing : Standing{};
}

void Core::set_standing(Record& record, const Standing& standing) {
  const EntityId id = annex(record).id;
  const Standing was = std::exchange(annex(record).standing, standing);
  if (was.player && player_of(was.owner) == id) players_.erase(was.owner);
  if (standing.player) players_[standing.owner] = id;
  arrivals.notify_all();
  if (was.parent == standing.parent) return;
  if (was.parent != EntityId{}) {
    const auto family = children_.find(was.parent);
    auto& siblings = family->second;
    const std::size_t place = annex(record).place_among_siblings;
    annex(*siblings.back()).place_among_siblings = place;
    siblings[place] = siblings.back();
    siblings.pop_back();
    if (siblings.empty()) children_.erase(family);
  }
  if (standing.parent == EntityId{}) return;
  auto& siblings = children_[standing.parent];
  annex(record).place_among_siblings = siblings.size();
  siblings.push_back(&record);
}

std::span<Record* const> Core::children_of(EntityId parent) const {
  if (children_.empty()) return {};
  const auto found = children_.find(parent);
  return found == children_.end() ? std::span<Record* const>() : found->second;
}

EntityId Core::player_of(PeerId peer) const {
  const auto found = players_.find(peer);
  return found == players_.end() ? EntityId{} : found->second;
}

bool Core::writes(const Record& record, const Field& field) {
  const bool leased = record.annexed && Store::of(record).annex(record).lease.covers(field);
  return leased != (record.state >= Record::State::clean);
}

void Core::add_binding(const std::shared_ptr<std::function<bool()>>& sync) {
  busy = true;
  bindings_.push_back(sync);
}

void Core::sync_bindings() {
  // By index, because a setter may bind more.
  // NOLINTNEXTLINE(modernize-loop-convert): a setter may add a binding.
  for (std::size_t i = 0, end = bindings_.size(); i < end; ++i) {
    try {
      if (const auto sync = bindings_[i].lock(); sync != nullptr && !(*sync)())
        bindings_[i].reset();
    } catch (...) {
      scheduler.report(current_exception_status("a binding"));
    }
  }
  std::erase_if(bindings_, [](const auto& sync) { return sync.expired(); });
}

void Core::wind_down() {
  scope.cancel();
  for (const std::unique_ptr<Store>& store : stores) {
    // By index, because a task's destructors may annex more.
    for (std::size_t i = 0; i < store->annexes().size(); ++i) {
      if (Annex* each = store->annexes()[i].get()) each->tasks.cancel();
    }
  }
  while (!modules.empty()) modules.pop_back();
}

}  // namespace tickwire::detail
