#pragma once

#include "simulate/truth.h"

namespace tickwire::simulate {

/// Writes to fields on the server and on owners' clients, and checks which of those count.
class Writes : public Feature {
 public:
  /// Changes a field that this side writes, if there is one. Returns the ticket of a client's
  /// write.
  virtual std::optional<std::uint32_t> write_any(const Side& side, Ref<Actor> actor) = 0;
  /// The tick in which the server took a client's write, if it has. If not, it never may.
  virtual std::optional<Tick> close_ticket(std::uint32_t ticket) = 0;
};

/// Checks each client's copies against the oracle.
class Copies : public Feature {
 public:
  /// Fails the run unless the copy is a state of its entity that lasted until `at_least`.
  virtual void check(Player& player, Ref<Actor> copy, Tick at_least) = 0;
};

/// Several shards, fan-out, and moves from and to another room. It comes before the visitors.
void add_travels(Run& run);
/// Joins, leaves and their hooks, and all that goes wrong with links.
void add_visitors(Run& run, Truth& truth);
/// Spawns and despawns, owners and parents, and who sees what.
void add_population(Run& run, Truth& truth);
Writes& add_writes(Run& run, Truth& truth);
Copies& add_copies(Run& run, Truth& truth);
/// Change callbacks, item callbacks and bindings.
void add_watchers(Run& run);
void add_calls(Run& run, Truth& truth, Writes& writes, Copies& copies);
/// Looks for markers in the bytes that clients are sent.
void add_eavesdropper(Run& run, Truth& truth);

// These two are there only in a build with physics. A seed has at most one of them.

/// Rigid bodies, their joints and their transfers.
void add_bodies(Run& run);
/// Inputs, and the reports and the prediction of bodies.
void add_predictions(Run& run, Truth& truth);

}  // namespace tickwire::simulate
