#pragma once

#include <vector>

#include "tickwire/body_prediction/body_prediction.h"

namespace tickwire::detail {

struct ReportedBody {
  EntityId id{};
  std::uint16_t teleports = 0;
  /// It goes as doubles, and otherwise as floats.
  bool exact = false;
  BodyState state;

  friend bool operator==(const ReportedBody&, const ReportedBody&) = default;
};

/// The bodies that a client should predict, as they were after one of the server's ticks. The first
/// is its player's. If all are asleep, no other report follows until one changes.
struct BodyReport {
  Tick tick{};
  std::vector<ReportedBody> bodies;

  /// The bytes are valid until `buffer` changes.
  Bytes write(std::vector<std::byte>& buffer) const;
  /// Leaves no bodies if the bytes are malformed.
  bool read(Bytes bytes);
};

/// Has `take` get each report that reaches a client, in place of the one that it returns.
std::function<void(Bytes)> on_body_report(World& client, std::function<void(Bytes)> take);

/// `rewind`, with a moment for each entity.
std::span<const Placement> place_moved(const Physics& physics, const Timeline& timeline,
                                       absl::FunctionRef<Moment(EntityId)> when,
                                       std::vector<Placement>& placements);

}  // namespace tickwire::detail
