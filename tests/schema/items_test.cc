#include "schema/items.h"

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "schema/item_differ.h"
#include "tickwire/base/random.h"

namespace tickwire::items_test {
namespace {

template <typename T, FieldOptions Options = FieldOptions{}>
struct Box {
  T value{};

  void serialize(auto& ar) { field(ar, "value", value, Options); }
};

/// A value on one side, and a copy that gets only what the differ finds.
template <typename T>
class Synced {
 public:
  /// Returns the bytes that it took.
  std::size_t sync() {
    Items now;
    EXPECT_EQ(now.save(field_, detail::bytes_of(value)), absl::OkStatus());
    std::vector<std::byte> bytes;
    auto* target = reinterpret_cast<std::byte*>(&copy);
    if (differ_.compare(field_, last_, now).empty()) return 0;
    if (differ_.append_edits(field_, last_, now, bytes)) {
      EXPECT_EQ(apply_edits(field_, bytes, Source::client, target), absl::OkStatus());
    } else {
      now.append_whole(field_, bytes);
      EXPECT_EQ(apply_whole(field_, bytes, Source::client, target), absl::OkStatus());
    }
    last_ = now;
    return bytes.size();
  }

  T value;
  T copy;

 private:
  Field field_ = Schema().entity<Box<T>>("Box").entity_types()[0].fields[0];
  Items last_;
  ItemDiffer differ_;
};

template <typename T>
T item_from(std::uint32_t number) {
  if constexpr (std::is_same_v<T, std::string>) {
    return number == 0 ? "" : std::to_string(number);
  } else {
    return static_cast<T>(number);
  }
}

/// Adds, removes or alters one item, with values below `variety`.
template <typename T>
void change_one(T& items, Random& random, std::uint32_t variety, bool add = false) {
  const std::uint32_t kind = add || items.empty() ? 0 : random.below(3);
  const auto size = static_cast<std::uint32_t>(items.size());
  const auto place = std::next(items.begin(), random.below(kind == 0 ? size + 1 : size));
  const std::uint32_t number = random.below(variety);
  if (kind == 1) {
    items.erase(place);
  } else if constexpr (detail::Mapped<T>) {
    auto& item = kind == 0 ? items[item_from<typename T::key_type>(number)] : place->second;
    item = item_from<typename T::mapped_type>(random.below(variety));
  } else if constexpr (detail::Keyed<T>) {
    items.insert(item_from<typename T::key_type>(number));
  } else if (kind == 0) {
    items.insert(place, item_from<typename T::value_type>(number));
  } else {
    *place = item_from<typename T::value_type>(number);
  }
}

template <typename T>
class Differ : public ::testing::Test {};

using Containers =
    ::testing::Types<std::vector<int>, std::vector<bool>, std::deque<std::string>, std::set<int>,
                     std::map<int, int>, std::unordered_map<std::string, std::string>>;
TYPED_TEST_SUITE(Differ, Containers, );

// Few distinct values make runs that are alike, which is what could mislead it.
TYPED_TEST(Differ, ItsEditsTurnTheOldValueIntoTheNew) {
  for (std::uint64_t seed = 1; seed <= 24; ++seed) {
    Random random(seed);
    Synced<TypeParam> synced;
    const std::uint32_t variety = 2U << random.below(10);
    for (int round = 0; round < 20; ++round) {
      if (random.chance(0.05)) synced.value.clear();
      const bool grow = random.chance(0.2);
      for (std::uint32_t left = random.below(2U << random.below(8)); left > 0; --left) {
        change_one(synced.value, random, variety, grow);
      }
      synced.sync();
      ASSERT_TRUE(synced.copy == synced.value) << "seed " << seed << ", round " << round;
      ASSERT_EQ(synced.sync(), 0U);
    }
  }
}

TYPED_TEST(Differ, AFewChangesTakeAFewBytesEach) {
  // Among flags, a slip of a few places looks just like other changes.
  const std::uint32_t most = std::is_same_v<TypeParam, std::vector<bool>> ? 1 : 6;
  Random random(1);
  Synced<TypeParam> synced;
  for (int i = 0; i < 500; ++i) change_one(synced.value, random, 100'000, true);
  EXPECT_GT(synced.sync(), 500U);
  for (int round = 0; round < 100; ++round) {
    const std::uint32_t changes = 1 + random.below(most);
    for (std::uint32_t i = 0; i < changes; ++i) change_one(synced.value, random, 100'000);
    ASSERT_LE(synced.sync(), 16 * changes) << "round " << round;
    ASSERT_TRUE(synced.copy == synced.value) << "round " << round;
  }
}

TEST(Items, AQueueThatSlidesAndABlockThatGoesAreShortEdits) {
  Synced<std::vector<int>> synced;
  for (int i = 0; i < 1000; ++i) synced.value.push_back(i);
  synced.sync();
  synced.value.erase(synced.value.begin());
  synced.value.push_back(-1);
  EXPECT_LE(synced.sync(), 12U);
  synced.value.erase(synced.value.begin() + 200, synced.value.begin() + 700);
  EXPECT_LE(synced.sync(), 5U);
  EXPECT_EQ(synced.copy, synced.value);
}

template <typename T>
Field field_of() {
  return Schema().entity<Box<T>>("Box").entity_types()[0].fields[0];
}

TEST(Items, NanIsNoKey) {
  const std::set<float> keys = {NAN};
  EXPECT_FALSE(Items().save(field_of<std::set<float>>(), detail::bytes_of(keys)).ok());
}

TEST(Items, AClientsPointersCountAgainstItsMemory) {
  using Pages = std::vector<std::unique_ptr<std::array<char, 4096>>>;
  const Field pages_field = field_of<Pages>();
  Pages pages(200);
  for (auto& page : pages) page = std::make_unique<std::array<char, 4096>>();
  Items items;
  ASSERT_EQ(items.save(pages_field, detail::bytes_of(pages)), absl::OkStatus());
  std::vector<std::byte> bytes;
  items.append_whole(pages_field, bytes);
  auto* target = reinterpret_cast<std::byte*>(&pages);
  EXPECT_FALSE(apply_whole(pages_field, bytes, Source::client, target).ok());
  EXPECT_EQ(apply_whole(pages_field, bytes, Source::server, target), absl::OkStatus());
}

template <typename Entity>
void expect_unsaveable(const std::string& words) {
  const std::string message(Schema().entity<Entity>("Box").status().message());
  EXPECT_TRUE(message.starts_with(R"(entity type "Box": field "value" cannot be saved)"))
      << message;
  EXPECT_NE(message.find(words), std::string::npos) << message;
}

struct Card {
  int face = 0;

  void serialize(auto& ar) { field(ar, "face", face, owner_reads); }
};

struct Unready {
  static void save(auto& /*ar*/) { throw std::runtime_error("not ready"); }
  static void load(auto& /*ar*/) {}
};

TEST(Items, AnOptionThatCouldNotApplyIsRefusedByName) {
  expect_unsaveable<Box<std::vector<Card>>>(R"(the whole field (field "face"))");
  expect_unsaveable<Box<std::optional<Card>>>(R"(the whole field (field "face"))");
  expect_unsaveable<Box<std::vector<Box<float>>, FieldOptions{.step = 1}>>("do not suit the type");
  expect_unsaveable<Box<std::vector<std::vector<int>>, FieldOptions{.step = 1}>>("do not suit");
  expect_unsaveable<Box<Unready>>("not ready");
}

TEST(Items, SchemasThatDifferOnlyInTheirItemsAreToldApart) {
  EXPECT_NE(Schema().entity<Box<std::vector<int>>>("Box").fingerprint(),
            Schema().entity<Box<std::vector<float>>>("Box").fingerprint());
  using Map = std::map<int, int>;
  EXPECT_NE(Schema().entity<Box<Map>>("Box").describe().back().find("of int to int"),
            std::string::npos);
}

template <typename T>
std::vector<std::string> lines_for() {
  return Schema()
      .entity<Box<std::optional<T>>>("Box")
      .template call<T>("Call", {.callers = Callers::anyone})
      .template input<T>("Input")
      .describe();
}

TEST(Items, CallsInputsAndObjectsOfOneSizeAreToldApartByTheirNumbers) {
  const auto expect_apart = [](const auto& first, const auto& second) {
    for (std::size_t line = 1; line < 4; ++line) EXPECT_NE(first.at(line), second.at(line));
  };
  expect_apart(lines_for<Box<int>>(), lines_for<Box<float>>());
  const auto signed_range = lines_for<Box<int, FieldOptions{.range = {-25, 25}}>>();
  expect_apart(lines_for<Box<int, FieldOptions{.range = {0, 50}}>>(), signed_range);
  EXPECT_EQ(signed_range.back(),
            R"(input type "Input" (1 bytes by default [integer from -25 to 25]))");
}

}  // namespace
}  // namespace tickwire::items_test
