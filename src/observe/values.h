#pragma once

#include <string>
#include <vector>

#include "world/store.h"

namespace tickwire::observe {

/// Each field of an entity, for a person to read. Long text and collections are cut short, and an
/// item that only the game's code could read is given as its bytes, in hex.
std::vector<std::string> describe_values(detail::Record& record);

}  // namespace tickwire::observe
