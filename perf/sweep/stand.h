#pragma once

// A real server and its clients on a virtual network, with each side's CPU time kept apart.

#include <tickwire/base/random.h>
#include <tickwire/io/virtual_network.h>
#include <tickwire/shard/polled_server.h>
#include <tickwire/tickwire.h>

namespace sweep {

namespace tw = tickwire;

struct Cost {
  /// How much was asked for, in the case's own unit.
  double job = 0;
  tw::Duration server{};
  tw::Duration clients{};
  std::uint64_t bytes = 0;
  /// From the last change until every client had it.
  int ticks_to_settle = 0;
  /// Resident, of a process that did nothing else.
  std::uint64_t peak_bytes = 0;
};

/// It throws if the library reports a fault, or if the clients never get what they should.
class Stand {
 public:
  using Test = std::function<bool(tw::Client&)>;

  explicit Stand(tw::Schema schema);

  [[nodiscard]] tw::PolledServer& server() const { return *server_; }
  [[nodiscard]] tw::World& world() const { return *server_->room(); }
  [[nodiscard]] std::span<const std::unique_ptr<tw::Client>> clients() const { return clients_; }

  /// Only begins to connect them.
  void add_clients(int count);
  /// Runs until all are connected and hold what `holds` asks for, and forgets the cost so far.
  void prepare(const Test& holds);
  /// Runs `change` in the next tick's `update`.
  void step(std::function<void()> change = {});
  /// Runs until `holds` is true of each client, and returns all the cost since `prepare`.
  Cost finish(double job, const Test& holds);

  tw::Random random{7};

 private:
  tw::Schema schema_;
  tw::VirtualNetwork network_;
  absl::Status fault_;
  std::function<void()> change_;
  std::unique_ptr<tw::PolledServer> server_;
  std::vector<std::unique_ptr<tw::Client>> clients_;
  Cost cost_;
};

struct Case {
  const char* name;
  const char* unit;
  /// It also runs at ten and at a hundred times this.
  int least;
  Cost (*run)(int size);
};

/// All of one program's.
std::vector<std::span<const Case>> cases();
std::span<const Case> body_cases();
std::span<const Case> nesting_cases();

}  // namespace sweep
