#include "interfaces.h"

namespace sweep {

std::span<const Case> cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> joined;
    // A child's peak memory starts at its parent's size, so commands go while that is small.
    for (const std::span<const Case> some : {command_cases(), c_cases(), http_cases()})
      joined.insert(joined.end(), some.begin(), some.end());
    return joined;
  }();
  return all;
}

}  // namespace sweep
