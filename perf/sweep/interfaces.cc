#include "interfaces.h"

namespace sweep {

// A child's peak memory starts at its parent's size, so commands go while that is small.
std::vector<std::span<const Case>> cases() { return {command_cases(), c_cases(), http_cases()}; }

}  // namespace sweep
