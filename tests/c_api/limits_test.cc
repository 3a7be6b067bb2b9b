// Limits of docs/limits.md on the C interface, just under and just over.

#include "c_api/rig.h"

namespace tickwire::twins {
namespace {

enum class Declared : std::uint8_t { message, entity };

/// Why a struct is refused, or nothing.
std::string refusal_of(std::size_t bytes, std::span<const tw_field> fields,
                       Declared as = Declared::message) {
  const tw_struct described{sizeof described, bytes, fields.data(), fields.size()};
  tw_schema* schema = tw_schema_create();
  const tw_type* type = as == Declared::entity ? tw_schema_entity(schema, "T", &described, nullptr)
                                               : tw_schema_message(schema, "T", &described);
  tw_schema_destroy(schema);
  return type != nullptr ? "" : tw_error_message();
}

/// `refusal_at(size)` gives none at `limit`, and one with these words just past it.
void expect_limit(std::size_t limit, const char* words, const auto& refusal_at) {
  EXPECT_EQ(refusal_at(limit), "");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, refusal_at(limit + 1));
}

TEST(CLimits, TheBytesOfAStruct) {
  const std::array fields{tw_field{.size = sizeof(tw_field), .kind = TW_BOOL}};
  expect_limit(1 << 20, "up to 1048576",
               [&](std::size_t size) { return refusal_of(size, fields); });
}

TEST(CLimits, Fields) {
  expect_limit(4096, "past the limit of 4096", [](std::size_t count) {
    std::vector<tw_field> fields(count);
    for (std::size_t i = 0; i < count; ++i)
      fields[i] = {.size = sizeof(tw_field), .offset = i, .kind = TW_BOOL};
    return refusal_of(count, fields);
  });
}

TEST(CLimits, TheMembersOfAnEntity) {
  // The array is one, beside its items.
  expect_limit(4096, "over 4096 members", [](std::size_t count) {
    const std::array fields{tw_field{
        .size = sizeof(tw_field), .kind = TW_STRING, .container = TW_ARRAY, .length = count - 1}};
    return refusal_of((count - 1) * sizeof(tw_string), fields, Declared::entity);
  });
}

TEST(CLimits, Nesting) {
  expect_limit(16, "nested more than 16", [](std::size_t levels) {
    std::list<tw_field> fields{{.size = sizeof(tw_field), .kind = TW_BOOL}};
    std::list<tw_struct> structs;
    while (fields.size() < levels) {
      structs.push_back({sizeof(tw_struct), 1, &fields.back(), 1});
      fields.push_back({.size = sizeof(tw_field), .kind = TW_STRUCT, .members = &structs.back()});
    }
    return refusal_of(1, {&fields.back(), 1});
  });
}

TEST(CLimits, Components) {
  expect_limit(16, "give up to 16", [](std::size_t count) {
    const auto components = static_cast<std::uint32_t>(count);
    const tw_field field{.size = sizeof field, .kind = TW_FLOAT, .components = components};
    return refusal_of(4 * count, {&field, 1});
  });
}

}  // namespace
}  // namespace tickwire::twins
