#include "schema/plain_values.h"

#include <gtest/gtest.h>

#include <cereal/types/memory.hpp>
#include <map>
#include <set>

#include "schema/items.h"

namespace tickwire::plain_values_test {
namespace {

template <typename T>
struct Held {
  static inline FieldOptions options;
  T value{};

  void serialize(auto& ar) { field(ar, "value", value, options); }
};

/// Each key and item with a semicolon after it, or "?" if one cannot be read.
template <typename T>
std::string printed(T value, const FieldOptions& options = {}) {
  static constexpr Notation kNotation{
      .open = "(", .comma = " ", .close = ")", .null = "null", .quote = quote};
  Held<T>::options = options;
  const Schema schema = Schema().entity<Held<T>>("Held");
  const Field& own = schema.entity_types().front().fields.front();
  const Held<T> held{std::move(value)};
  Items items;
  EXPECT_EQ(items.save(own, detail::bytes_of(held)), absl::OkStatus());
  const DescribedField described = DescribedField::of(own);
  const ItemPrinter printer(described, kNotation);
  BitInputArchive ar(items.bytes());
  std::string text;
  for (std::size_t i = 0; i < items.count(); ++i, text += ';') {
    if (!described.key.empty()) printer.print_key(text, ar);
    if (!described.key.empty()) text += ':';
    printer.print_item(text, ar);
  }
  return ar.finish().ok() ? text : "?";
}

enum class Mood : std::int8_t { sour = -1, glad = 2 };
constexpr Range enum_range(Mood /*mood*/) { return range(-1, 2); }
enum class Unranged : std::int16_t {};

struct Bundle {
  int count = 0;

  void serialize(auto& ar) { ar(count); }
};

using Ints = std::vector<int>;
using Doubles = std::vector<double>;

TEST(PlainValues, ItemsWithARangeOrAPrecisionAreRead) {
  EXPECT_EQ(printed(Ints{-7, 9}), "-7;9;");
  EXPECT_EQ(printed(Ints{-7, 9}, {.range = range(-10, 10)}), "-7;9;");
  EXPECT_EQ(printed(Ints{-7, 9}, {.range = range(INT32_MIN, INT32_MAX)}), "-7;9;");
  EXPECT_EQ(printed(Ints{5, 5}, {.range = range(5, 5)}), "5;5;");
  EXPECT_EQ(printed(Doubles{0.31, -2}, {.step = 0.1}), "0.3;-2;");
  EXPECT_EQ(printed(Doubles{0.31, -2}, {.step = 0.1, .range = range(-5, 5)}), "0.3;-2;");
  EXPECT_EQ(printed(Doubles{0.31}, {.range = range(-5, 5)}), "0.31;");
  EXPECT_EQ(printed(std::vector<glm::vec2>{{1.3, 2}}, {.step = 0.25}), "(1.25 2);");
}

TEST(PlainValues, KeysAndEnumsAreRead) {
  EXPECT_EQ(printed(std::map<int, Mood>{{3, Mood::sour}}), "3:-1;");
  EXPECT_EQ(printed(std::map<Mood, int>{{Mood::glad, 300}}), "2:300;");
  EXPECT_EQ(printed(std::vector<Unranged>{Unranged{-300}}), "-300;");
  EXPECT_EQ(printed(std::set<float>{0.31F}, {.step = 0.25}), "0.31;");
}

TEST(PlainValues, AnEmptyStringIsNotNull) {
  EXPECT_EQ(printed(std::string()), R"("";)");
  EXPECT_EQ(printed(std::optional<std::string>("")), R"("";)");
  EXPECT_EQ(printed(std::optional<std::string>()), "null;");
  EXPECT_EQ(printed(std::make_unique<std::string>()), R"("";)");
  EXPECT_EQ(printed(std::optional<Bundle>()), "null;");
}

TEST(PlainValues, WhatNeedsTheGamesTypeIsNotGuessed) {
  EXPECT_EQ(printed(std::vector<Bundle>(1)), "?");
  EXPECT_EQ(printed(Doubles{1e9}, {.step = 0.1}), "?");
}

}  // namespace
}  // namespace tickwire::plain_values_test
