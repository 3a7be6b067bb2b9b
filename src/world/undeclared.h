#pragma once

#include <absl/strings/str_cat.h>

#include <cereal/details/util.hpp>
#include <string>

#include "tickwire/schema/value_type.h"

namespace tickwire::detail {

/// The error for a type that is used as `role`, but that `Schema::declaration` was never given.
inline std::string undeclared(const ValueType& type, const char* role, const char* declaration) {
  const std::string name =
      type.cpp_type != nullptr ? cereal::util::demangle(type.cpp_type->name()) : "this struct";
  return absl::StrCat(name, " is not ", role, ": declare it with Schema::", declaration);
}

}  // namespace tickwire::detail
