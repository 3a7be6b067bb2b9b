#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <vector>

#include "c_api/codec.h"
#include "c_api/values.h"
#include "tickwire/schema/schema.h"

// NOLINTBEGIN(readability-identifier-naming): the C interface names these.

struct tw_var {
  const tw_type& type;
  std::string name;
  std::size_t offset;
  const tickwire::c_api::Shape& shape;
};

/// A value that the library makes is the caller's struct, and then a copy of each of its spans.
/// Those copies own the memory, so the game may overwrite a span with no leak or double free.
struct tw_type : tickwire::detail::ValueType {
  enum class Role : std::uint8_t { entity, call, input, message };

  tw_type(Role as, std::string called, const tw_struct* members);
  tw_type(const tw_type&) = delete;
  tw_type& operator=(const tw_type&) = delete;

  /// Copies `from` into a member of a value that the library made.
  void set(std::byte* value, const tw_var& var, const std::byte* from) const;
  /// Where the owner of the span at `offset` is.
  [[nodiscard]] std::size_t owner_of(std::size_t offset) const;

  Role role;
  std::string name;
  std::unique_ptr<tickwire::c_api::Shape> shape;
  tickwire::detail::MessageType message;
  tw_var whole;
  /// Its place in its schema.
  std::size_t index = 0;

  // For an entity type.
  std::deque<tw_var> vars;
  absl::flat_hash_map<absl::string_view, const tw_var*> vars_by_name;
  std::deque<tickwire::c_api::ShapeCodec> codecs;

  // For a call. Null where it has none.
  const tw_type* target = nullptr;
  std::unique_ptr<tw_type> reply;
};

namespace tickwire::c_api {

/// Each server and client keeps these, since its copy of the schema points into them.
using Types = std::vector<std::shared_ptr<const tw_type>>;

/// Refuses a type that is null, is not among `types`, or was declared as something else.
const tw_type& checked_type(const Types& types, const tw_type* type, tw_type::Role role);

}  // namespace tickwire::c_api

struct tw_schema {
  /// Throws its first mistake.
  [[nodiscard]] const tickwire::Schema& checked() const;

  tickwire::Schema schema;
  tickwire::c_api::Types types;
  absl::Status mistake;
  std::string description;
};

// NOLINTEND(readability-identifier-naming)
