// What game code pays for a write, for a change to a collection and for a remote call.
//
// The game code uses the public interface alone. In virtual time, the tests' rig carries the bytes
// between the two worlds, so those figures leave out sockets and sealing.

#include <benchmark/benchmark.h>
#include <tickwire/tickwire.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "replication/rig.h"

namespace {

namespace tw = tickwire;
using Clock = std::chrono::steady_clock;

double seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

benchmark::Counter mean(double total) { return {total, benchmark::Counter::kAvgIterations}; }

struct Unit {
  tw::Pose pose;
  int health = 0;

  void serialize(auto& ar) {
    tw::field(ar, "pose", pose, tw::precision(0.01), tw::unreliable);
    tw::field(ar, "health", health);
  }
};

struct Heal {
  using Target = Unit;
  using Reply = int;
  int amount = 1;

  void serialize(auto& ar) { ar(amount); }
};

tw::Schema unit_schema() { return tw::Schema().entity<Unit>("Unit").call<Heal>("Heal"); }

void through_var(tw::Ref<Unit> unit) { unit.var(&Unit::health) += 1; }
void through_edit(tw::Ref<Unit> unit) { unit.edit()->health += 1; }

/// Times one write to each of many entities. With `first`, a commit comes before each round, so
/// every write also queues its entity.
template <void (*Write)(tw::Ref<Unit>)>
void writes(benchmark::State& state) {
  const bool first = state.range(1) != 0;
  tw::LocalWorld world(unit_schema());
  std::vector<tw::Ref<Unit>> units(static_cast<std::size_t>(state.range(0)));
  for (tw::Ref<Unit>& unit : units) unit = world.spawn(Unit{});
  Clock::duration total{};
  while (state.KeepRunning()) {
    if (first) world.step().IgnoreError();
    const Clock::time_point start = Clock::now();
    for (const tw::Ref<Unit>& unit : units) Write(unit);
    benchmark::ClobberMemory();
    total += Clock::now() - start;
  }
  state.counters["ns"] = mean(1e9 * seconds(total) / static_cast<double>(units.size()));
  state.counters["wrong"] = units.back()->health == state.iterations() ? 0 : 1;
}

/// A server and one client on a perfect link, with each side's time kept apart.
class Pair {
 public:
  explicit Pair(const tw::Schema& schema) : rig_(schema), link_(rig_.join()) {
    client().on(tw::Stage::initialization, [this] { handover_ = Clock::now(); });
    rig_.on_send = [this](tw::Bytes payload) { bytes_ += payload.size(); };
    rig_.on_mail = [this](auto /*lane*/, tw::Bytes message) { bytes_ += message.size(); };
    settle();
  }

  tw::World& server() { return rig_.world; }
  tw::World& client() { return link_.world; }
  [[nodiscard]] tw::Peer peer() const { return link_.peer; }

  void settle() {
    rig_.step(10);
    bytes_ = 0;
  }

  /// One tick, whose server time begins with `change`.
  void step(auto change) {
    const Clock::time_point start = Clock::now();
    change();
    rig_.step();
    server_time_ += handover_ - start;
    client_time_ += Clock::now() - handover_;
  }

  /// One tick, whose client time begins with `change`.
  void step_on_client(auto change) {
    const Clock::time_point start = Clock::now();
    change();
    client_time_ += Clock::now() - start;
    step([] {});
  }

  void report(benchmark::State& state, double operations, bool right) const {
    state.counters["server_us"] = 1e6 * seconds(server_time_) / operations;
    state.counters["client_us"] = 1e6 * seconds(client_time_) / operations;
    state.counters["bytes"] = static_cast<double>(bytes_) / operations;
    state.counters["wrong"] = right && rig_.reports.empty() ? 0 : 1;
  }

 private:
  tw::testing::Rig rig_;
  tw::testing::RigClient& link_;
  Clock::time_point handover_;
  Clock::duration server_time_{};
  Clock::duration client_time_{};
  std::size_t bytes_ = 0;
};

template <typename Items>
struct Holder {
  Items items;
  int aim = 0;

  void serialize(auto& ar) {
    tw::field(ar, "items", items);
    tw::field(ar, "aim", aim, tw::owner_writes);
  }
};

using Vector = std::vector<int>;
using Set = std::set<int>;
using Map = std::map<int, int>;

void add(Vector& items, int key) { items.push_back(key); }
void add(Set& items, int key) { items.insert(key); }
void add(Map& items, int key) { items[key] = key; }

void alter(Vector& items, int key) { ++items[static_cast<std::size_t>(key)]; }
void alter(Map& items, int key) { ++items[key]; }
void alter(Set& items, int key) {
  if (items.erase(key) == 0) items.insert(key);
}

void alter_item(tw::Var<Vector> items, int key) {
  const auto index = static_cast<std::size_t>(key);
  items.set_item(index, items->at(index) + 1);
}
void alter_item(tw::Var<Map> items, int key) { items.set_item(key, items->at(key) + 1); }
void alter_item(tw::Var<Set> items, int key) {
  if (!items.erase(key)) items.insert(key);
}

enum class Author : std::uint8_t { server, server_for_an_owner, owner };

/// Changes one item in each tick. Each is changed twice in a row, so that a set keeps its size.
/// If it is watched, the side that does not write has `on_items`.
template <typename Items>
void change(benchmark::State& state) {
  using T = Holder<Items>;
  const auto size = static_cast<int>(state.range(0));
  const bool by_item = state.range(1) != 0;
  const auto author = static_cast<Author>(state.range(2));
  const bool watched = state.range(3) != 0;
  const bool by_owner = author == Author::owner;
  Pair pair(tw::Schema().entity<T>("Holder"));
  const tw::Ref<T> holder = pair.server().spawn(T{});
  for (int key = 0; key < size; ++key) add(holder.edit()->items, key);
  if (author != Author::server)
    holder.set_owner(pair.peer(), by_owner ? tw::ActiveSide::owner : tw::ActiveSide::server);
  pair.settle();
  const tw::Ref<T> copy = pair.client().template find<T>(holder.id());
  std::int64_t heard = 0;
  tw::World& passive = by_owner ? pair.server() : pair.client();
  if (watched) passive.on_items(&T::items, [&](auto, const auto&) { ++heard; });
  tw::Random random(1);
  int key = 0;
  const auto write = [&, written = by_owner ? copy : holder] {
    by_item ? alter_item(written.var(&T::items), key) : alter(written.edit()->items, key);
  };
  for (bool again = false; state.KeepRunning(); again = !again) {
    if (!again) key = static_cast<int>(random.below(static_cast<std::uint32_t>(size)));
    by_owner ? pair.step_on_client(write) : pair.step(write);
  }
  pair.step([] {});
  pair.report(state, static_cast<double>(state.iterations()),
              copy->items == holder->items && heard == (watched ? state.iterations() : 0));
}

void serve_heals(tw::World& world) {
  world.set_call_limits({.calls_per_second = 1e6});
  world.handle<Heal>(
      [](tw::Ref<Unit> unit, tw::Peer, Heal heal) { return unit.edit()->health += heal.amount; });
}

tw::Task<> keep_calling(tw::Ref<Unit> unit, std::int64_t& replies) {
  while (true) {
    const absl::StatusOr<int> health = co_await unit.call(Heal{});
    if (!health.ok()) co_return;
    ++replies;
  }
}

/// Each of some tasks calls again as soon as it has its reply, which is once a tick.
void call(benchmark::State& state) {
  std::int64_t replies = 0;
  Pair pair(unit_schema());
  serve_heals(pair.server());
  const tw::EntityId id = pair.server().spawn(Unit{}, {.owner = pair.peer()}).id();
  pair.settle();
  const tw::Ref<Unit> unit = pair.client().find<Unit>(id);
  for (int i = 0; i < state.range(0); ++i) pair.client().start(keep_calling(unit, replies));
  pair.settle();
  const std::int64_t before = replies;
  while (state.KeepRunning()) pair.step([] {});
  pair.report(state, static_cast<double>(replies - before),
              replies - before == state.iterations() * state.range(0) && unit->health == replies);
}

tw::Task<> time_calls(tw::Client& client, benchmark::State& state, std::vector<double>& times) {
  const absl::StatusOr<tw::Ref<Unit>> unit = co_await client.player<Unit>();
  tw::Random random(1);
  while (unit.ok() && state.KeepRunning()) {
    // Without a pause, every call would leave just after a tick and wait for all of the next.
    std::this_thread::sleep_for(client.tick_period() * random.below(1000) / 1000);
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<int> health = co_await unit->call(Heal{});
    if (health.ok()) times.push_back(1e3 * seconds(Clock::now() - start));
  }
}

/// A real server and client, in real time.
void loopback(benchmark::State& state) {
  const tw::Schema schema = unit_schema();
  const auto game = [](tw::World& world) {
    serve_heals(world);
    world.on_peer_join(
        [&world](tw::Peer peer) { world.spawn(Unit{}, {.owner = peer, .player = true}); });
  };
  const tw::ServerOptions options{.listen = "127.0.0.1:0",
                                  .tick_rate = static_cast<int>(state.range(0))};
  const auto server = tw::Server::start(schema, options, game).value();
  const auto client = tw::Client::connect(schema, {.server = server->public_address()}).value();
  std::vector<double> times;
  const absl::Status status = client->run(time_calls(*client, state, times));
  if (!status.ok() || std::ssize(times) != state.max_iterations) {
    return state.SkipWithError("a call on loopback failed");
  }
  std::ranges::sort(times);
  state.counters["median_ms"] = times[times.size() / 2];
  state.counters["p99_ms"] = times[times.size() * 99 / 100];
}

}  // namespace

int main(int argc, char** argv) {
  using benchmark::RegisterBenchmark;
  for (auto* each : {RegisterBenchmark("write/var", writes<through_var>),
                     RegisterBenchmark("write/edit", writes<through_edit>)}) {
    each->ArgsProduct({{10'000}, {1, 0}});
  }
  for (auto* each : {RegisterBenchmark("change/vector", change<Vector>),
                     RegisterBenchmark("change/set", change<Set>),
                     RegisterBenchmark("change/map", change<Map>)}) {
    each->ArgsProduct({{10, 10'000, 100'000}, {0, 1}, {0}, {0, 1}});
  }
  // An owner's values may take 48 KiB.
  RegisterBenchmark("change/map", change<Map>)->ArgsProduct({{500, 5'000}, {0, 1}, {1, 2}, {0, 1}});
  RegisterBenchmark("call", call)->Arg(1)->Arg(100);
  RegisterBenchmark("loopback", loopback)->Arg(60)->Iterations(200);
  RegisterBenchmark("loopback", loopback)->Arg(1000)->Iterations(1000);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
}
