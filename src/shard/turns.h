#pragma once

#include <deque>
#include <memory>

namespace tickwire::shard {

/// The clients of a shard that wait for room for a large value, in the order that they asked.
class Turns {
 public:
  /// A client gives up its place by dropping this.
  struct Place {
    /// In the present tick of its room.
    bool asked = true;
  };

  [[nodiscard]] std::shared_ptr<Place> join() {
    auto place = std::make_shared<Place>();
    waiting_.push_back(place);
    return place;
  }

  /// Null if nobody waits.
  [[nodiscard]] std::shared_ptr<Place> first() {
    while (!waiting_.empty() && waiting_.front().expired()) waiting_.pop_front();
    return waiting_.empty() ? nullptr : waiting_.front().lock();
  }

 private:
  std::deque<std::weak_ptr<Place>> waiting_;
};

}  // namespace tickwire::shard
