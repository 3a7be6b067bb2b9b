#pragma once

#include "c_api/world.h"
#include "tickwire/c_api/client.h"

struct tw_client {  // NOLINT(readability-identifier-naming)
  /// Throws `UsageError` in a callback.
  void check_idle() const;

  tickwire::c_api::Types types;
  int depth = 0;
  bool ending = false;
  tw_world* world = nullptr;
  std::unique_ptr<tickwire::Client> client;
};
