#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <vector>

#include "tickwire/base/bytes.h"
#include "tickwire/frame/stage.h"

namespace tickwire {

/// A service that a `FrameLoop` calls in every stage.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  /// An exception ends the frame with an error, which closes the room.
  virtual void run(Stage /*stage*/) {}

  /// Appends to `out` whatever a rollback needs, and leaves the bytes already there alone.
  virtual void save(std::vector<std::byte>& /*out*/) const {}

  /// Goes back to an earlier state. `saved` is exactly what `save` appended, at any alignment.
  /// One that fails must change nothing.
  virtual absl::Status restore(Bytes /*saved*/) { return absl::OkStatus(); }
};

}  // namespace tickwire
