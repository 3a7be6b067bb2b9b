#pragma once

#include <utility>

#include "replication/tally.h"
#include "tickwire/base/zone.h"
#include "transport/connection.h"

namespace tickwire::shard {

/// What a shard tells of its work while an admin port is open. All calls come on its thread.
class Observer : public detail::Tracer {
 public:
  explicit Observer(const Schema& schema) : tally(schema) {}

  /// Inside the zone of that frame.
  virtual void note_frame(Duration took, Duration period) = 0;
  /// About once a second for each client.
  virtual void note_link(const ConnectionStats& link) = 0;

  replication::Tally tally;
};

/// Has the thread's zones go to an observer, or nowhere, for as long as it lives.
class Tracing {
 public:
  explicit Tracing(Observer* observer) : outer_(std::exchange(detail::thread_tracer, observer)) {}
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing() { detail::thread_tracer = outer_; }

 private:
  detail::Tracer* outer_;
};

}  // namespace tickwire::shard
