#include "tickwire/world/world.h"

#include "world/authority.h"

namespace tickwire {
namespace {

using detail::Record;

std::unique_ptr<detail::Core> make_local(const Schema& schema, int tick_rate, Reporter reporter) {
  if (const absl::Status status = detail::Core::check(schema, tick_rate); !status.ok()) {
    throw UsageError(std::string(status.message()));
  }
  return std::make_unique<detail::Authority>(
      schema, detail::Core::Timing{.reporter = std::move(reporter), .tick_rate = tick_rate});
}

}  // namespace

World::World(std::unique_ptr<detail::Core> core) : core_(std::move(core)) {}
World::~World() { wind_down(); }
void World::wind_down() { core_->wind_down(); }

Record& World::create(const ValueType& type, const SpawnOptions& options) {
  return core_->authority("spawn").spawn(core_->store_of(type), options);
}

void World::despawn(EntityRef entity) { core_->authority("despawn").despawn(entity); }

Record* World::find(const ValueType& type, EntityId id) const {
  Record* record = core_->find(id);
  return record != nullptr && detail::Store::of(*record).type.value == &type ? record : nullptr;
}

EntityRef World::find(EntityId id) const {
  Record* record = core_->find(id);
  return record == nullptr ? EntityRef() : EntityRef(*record);
}

PeerId World::own_peer() const { return core_->self; }

NetworkTiming World::timing() const { return core_->timing(); }

bool World::load_own_input(const ValueType& type, std::byte* value) const {
  return core_->load_own_input(type, value);
}

EntityId World::player_of(PeerId peer) const { return core_->player_of(peer); }

Record* World::find_any(const ValueType& type) const {
  const detail::Store& store = core_->store_of(type);
  if (store.live() == 0) return nullptr;
  return *std::ranges::find_if(store.records(),
                               [](Record* record) { return record->id != EntityId{}; });
}

std::size_t World::count(const ValueType& type) const { return core_->store_of(type).live(); }

void World::each(const ValueType& type, absl::FunctionRef<void(Record&)> visit) const {
  const detail::Store& store = core_->store_of(type);
  // By index, because a spawn inside `visit` may move the list.
  const std::size_t end = store.records().size();
  for (std::size_t i = 0; i != end; ++i) {  // NOLINT(modernize-loop-convert)
    Record& record = *store.records()[i];
    if (record.id != EntityId{}) visit(record);
  }
}

void World::each_written(absl::FunctionRef<void(EntityRef)> visit) const {
  core_->each_written(visit);
}

bool World::holds(EntityRef entity) const {
  return entity && !entity.record().leaving &&
         &detail::Store::of(entity.record()).core == core_.get();
}

Task<absl::StatusOr<Record*>> World::first(const ValueType& type, Wanted wanted) {
  while (true) {
    Record* found = wanted == Wanted::any ? find_any(type) : find(type, player_of(core_->self));
    if (found != nullptr) co_return found;
    if (!core_->ended.ok()) co_return core_->ended;
    co_await core_->arrivals.wait();
  }
}

void World::listen(const ValueType& type, Event event, std::function<void(Record&)> callback) {
  core_->store_of(type).callbacks(event).add(std::move(callback));
}

void World::on_any_leave(std::function<void(EntityRef)> callback) {
  core_->on_any_leave.add(std::move(callback));
}

const std::byte* World::default_of(const ValueType& type) const {
  return core_->store_of(type).default_value();
}

void World::watch(const ValueType& type, detail::Reach member, detail::ChangeCallback callback) {
  core_->watch.add(core_->store_of(type), member, std::move(callback));
}

void World::watch_items(const ValueType& type, detail::Reach member,
                        detail::ItemCallback callback) {
  core_->watch.add_items(core_->store_of(type), member, std::move(callback));
}

Binding World::add_binding(std::function<bool()> sync) {
  auto shared = std::make_shared<std::function<bool()>>(std::move(sync));
  (*shared)();
  core_->add_binding(shared);
  return Binding(std::move(shared));
}

void World::invalidate_all(Invalidate which) {
  for (const std::unique_ptr<detail::Store>& store : core_->stores) {
    for (std::size_t index = 0; index < store->type.fields.size(); ++index) {
      const Field& field = store->type.fields[index];
      if (which == Invalidate::manual_fields && field.options.detection != manual) continue;
      for (Record* record : store->records()) {
        if (record->id != EntityId{} && detail::Core::writes(*record, field)) {
          core_->release(*record, index);
        }
      }
    }
  }
}

void World::audit_writes(bool on) { core_->auditing = on; }

void World::set_check(const ValueType& type, detail::CheckHook hook) {
  core_->authority("check").leases.set_check(core_->store_of(type), std::move(hook));
}

void World::set_request_hook(const ValueType& type, detail::RequestHook hook) {
  core_->authority("on_ownership_request")
      .calls.set_request_hook(core_->store_of(type), std::move(hook));
}

void World::on_any_transfer(std::function<void(EntityRef, PeerId)> callback) {
  core_->on_transfer.add(std::move(callback));
}

void World::on_any_overrule(std::function<void(EntityRef)> callback) {
  core_->on_overrule.add(std::move(callback));
}

void World::set_call_handler(const ValueType& type, detail::CallHandler handler) {
  core_->exchange().set_handler(type, std::move(handler));
}

void World::set_relay_hook(const ValueType& type, detail::RelayHook hook) {
  core_->authority("on_relay").calls.set_relay_hook(type, std::move(hook));
}

void World::set_call_limits(const CallLimits& limits) {
  if (!(limits.calls_per_second > 0 && limits.burst >= 1 && limits.relayed_bytes_per_second > 0)) {
    throw UsageError("call limits need rates above 0 and a burst of at least 1");
  }
  core_->authority("set_call_limits").calls.limits = limits;
}

CallStats World::call_stats() const { return core_->call_stats; }

void World::add_peer_hook(PeerEvent event, detail::PeerHook hook) {
  const bool join = event == PeerEvent::join;
  detail::Guests& guests = core_->authority(join ? "on_peer_join" : "on_peer_leave").guests;
  (join ? guests.on_join : guests.on_leave).push_back(std::move(hook));
}

Peer World::find_peer(PeerId id) const { return core_->authority("find_peer").guests.peer(id); }

std::span<const Peer> World::peers() const { return core_->authority("peers").guests.peers(); }

void World::set_peer_handler(LaneId lane, detail::MessageHandlers<Peer>::Handler handler) {
  core_->authority("on_peer_message").guests.set_handler(lane, std::move(handler));
}

absl::Status World::broadcast(LaneId lane, const Payload& message) {
  return detail::broadcast(core_->authority("broadcast").guests.peers(), lane, message);
}

void World::adopt(std::unique_ptr<Module> module) {
  core_->frames.add(*core_->modules.emplace_back(std::move(module)));
}

bool World::is_authority() const { return core_->is_authority(); }
const Schema& World::schema() const { return core_->schema; }
FrameLoop& World::frames() const { return core_->frames; }
Scope& World::scope() { return core_->scope; }

LocalWorld::LocalWorld(const Schema& schema, int tick_rate, Reporter reporter)
    : World(make_local(schema, tick_rate, std::move(reporter))) {}

absl::Status LocalWorld::step(int ticks) {
  for (int i = 0; i < ticks; ++i) {
    scheduler().run_ready();
    scheduler().advance(scheduler().now() + tick_period());
    if (const auto batch = core().authority("step").run_frame(1); !batch.ok())
      return batch.status();
  }
  return absl::OkStatus();
}

}  // namespace tickwire
