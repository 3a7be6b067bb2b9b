#pragma once

#include <span>

#include "guest.h"

namespace football {

/// Shows the game as `guest` sees it, until the window closes or the connection ends. It also polls
/// `bots`.
absl::Status run_window(const Guest& guest, std::span<const Guest> bots);

}  // namespace football
