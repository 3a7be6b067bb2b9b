#pragma once

namespace football {

/// Plays a short match on lossy links, in virtual time. Throws at the first rule that does not
/// hold.
void check_match();

}  // namespace football
