#include "shard/churn.h"

namespace tickwire::venue {
namespace {

// `./dev limits` plays far more rounds, and so finds a far smaller leak.
TEST_F(Churn, LoginsAndRoomsLeaveNothingOnTheHeap) {
  if (live_heap_bytes() == 0) {
    // The sanitizer looks for what is lost at the end.
    heap_after(3);
    return;
  }
  EXPECT_LT(growth_for_a_login(15, 30), 8);
}

}  // namespace
}  // namespace tickwire::venue
