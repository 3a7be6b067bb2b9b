// The limit of the C interface that takes too much memory for every run.

#include <gtest/gtest.h>

#include "tickwire/c.h"

namespace {

TEST(HeavyCLimits, ASpan) {
  const tw_field field{.size = sizeof field, .kind = TW_STRING};
  const tw_struct members{sizeof members, sizeof(tw_string), &field, 1};
  tw_schema* schema = tw_schema_create();
  const tw_type* type = tw_schema_entity(schema, "T", &members, nullptr);
  tw_server_options options{.size = sizeof options, .listen = "127.0.0.1:0"};
  options.game = [](void*, tw_world*) -> tw_status { return TW_OK; };
  tw_server* server = nullptr;
  ASSERT_EQ(tw_server_start_polled(schema, &options, &server), TW_OK);
  tw_world* world = tw_server_world(server, nullptr);

  const std::string text((1 << 30) + 1, 't');
  tw_string value{text.data(), text.size()};
  tw_entity entity = 0;
  EXPECT_EQ(tw_world_spawn(world, type, &value, nullptr, &entity), TW_INVALID_ARGUMENT);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "is over 1 GiB", tw_error_message());
  value = {text.data(), text.size() - 1};
  EXPECT_EQ(tw_world_spawn(world, type, &value, nullptr, &entity), TW_OK);
  EXPECT_EQ(tw_server_destroy(server), TW_OK);
  tw_schema_destroy(schema);
}

}  // namespace
