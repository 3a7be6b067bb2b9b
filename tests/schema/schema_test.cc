#include "tickwire/schema/schema.h"

#include <gtest/gtest.h>

#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/variant.hpp>

#include "schema/row_format.h"

namespace tickwire {
namespace {

enum class Team : std::uint8_t { red, blue };

struct Engine {
  float heat = 0;
  bool running = false;

  void serialize(auto& ar) { ar(CEREAL_NVP(heat), running); }
};

struct Everything {
  std::int8_t tiny = 0;
  std::uint64_t huge = 0;
  Team team = Team::red;
  double exact = 0;
  double far = 0;
  glm::vec2 spot{0};
  glm::quat aim{1, 0, 0, 0};
  Pose lossless;
  std::array<Engine, 2> engines{};
  float fuel = 0;

  void serialize(auto& ar) {
    ar(CEREAL_NVP(tiny), CEREAL_NVP(huge), CEREAL_NVP(team), CEREAL_NVP(exact));
    field(ar, "far", far, precision(0.001));
    field(ar, "spot", spot, precision(0.5), as_position);
    field(ar, "aim", aim, precision(0.001));
    field(ar, "lossless", lossless);
    field(ar, "engines", engines, precision(0.25), unreliable);
    field(ar, "fuel", fuel, precision(0.3), range(0, 1));
  }
};

/// Sends values of one type through a row.
template <typename T>
struct Through {
  Schema schema = std::move(Schema().entity<T>("T"));
  const RowFormat& format = *schema.entity_types()[0].format;
  std::vector<wire::Block> row{format.blank().begin(), format.blank().end()};
  std::vector<FieldFault> faults;

  T operator()(T value) {
    auto* bytes = reinterpret_cast<std::byte*>(&value);
    format.quantise({&bytes, 1}, row.data(), faults);
    T result;
    bytes = reinterpret_cast<std::byte*>(&result);
    const wire::Block* source = row.data();
    format.dequantise({&source, 1}, &bytes);
    return result;
  }
};

TEST(Row, CarriesEachKindOfField) {
  const Everything sent{.tiny = -128,
                        .huge = UINT64_MAX,
                        .team = Team::blue,
                        .exact = 0.1,
                        .far = -1e11 - 0.25,
                        .spot = {3.2F, -7.4F},
                        .aim = {0, 0, -1, 0},
                        .lossless = {{0.1F, 1e30F, -0.0F}, {0.1F, 0.2F, 0.3F, 0.4F}, 65535},
                        .engines = {{{0.3F, true}, {-0.6F, false}}},
                        .fuel = 1};
  Through<Everything> through;
  const Everything got = through(sent);
  EXPECT_EQ(std::tie(got.tiny, got.huge, got.team, got.exact, got.lossless),
            std::tie(sent.tiny, sent.huge, sent.team, sent.exact, sent.lossless));
  EXPECT_NEAR(got.far, sent.far, 0.0005);
  EXPECT_EQ(got.spot, glm::vec2(3, -7.5F));
  EXPECT_EQ(got.aim, glm::quat(0, 0, 1, 0));
  EXPECT_EQ(std::tie(got.engines[0].heat, got.engines[0].running), std::tuple(0.25F, true));
  EXPECT_EQ(got.engines[1].heat, -0.5F);
  EXPECT_EQ(got.fuel, 0.9F);
  EXPECT_TRUE(through.faults.empty());
  const simd::Floats place = through.format.locator()(through.row.data());
  EXPECT_EQ(glm::vec3(place[0], place[1], place[2]), glm::vec3(3, -7.5F, 0));
}

struct Placed {
  Pose pose;
  int health = 0;

  void serialize(auto& ar) {
    field(ar, "pose", pose, precision(0.001));
    field(ar, "health", health, range(0, 100));
  }
};

TEST(Row, APoseAndANumberFitOneBlockAndAFarPositionIsNotClamped) {
  Through<Placed> through;
  EXPECT_EQ(through.format.blocks(), 1U);
  const Pose far{.position = {3e9F, -1e20F, 0.5F}, .teleports = 65535};
  EXPECT_EQ(through({.pose = far}).pose, far);
}

TEST(Row, NanKeepsTheLastGoodValueAndOutOfRangeIsClampedWhileTheRestGoes) {
  Through<Placed> through;
  through({.pose = {.position = {1, 2, 3}, .rotation = {0, 1, 0, 0}}});
  const Placed got = through(
      {.pose = {.position = {std::nanf(""), 5, 6}, .rotation = {0, 0, 0, 0}}, .health = 101});
  EXPECT_EQ(got.pose, (Pose{.position = {1, 5, 6}, .rotation = {0, 1, 0, 0}}));
  EXPECT_EQ(got.health, 100);
  ASSERT_EQ(through.faults.size(), 3U);
  EXPECT_EQ(std::tie(through.faults[2].field, through.faults[2].not_a_number),
            std::tuple(1U, false));
}

TEST(Schema, NamesNestedAndUnnamedFields) {
  Schema schema;
  const std::vector<Field>& fields = schema.entity<Everything>("E").entity_types()[0].fields;
  EXPECT_EQ(fields[8].name, "engines.0.heat");
  EXPECT_EQ(fields[11].name, "engines.1.1");
  EXPECT_EQ(fields[11].options.delivery, unreliable);
  EXPECT_EQ(fields[12].options.delivery, reliable);
}

struct Copying {
  int value = 0;
  void serialize(auto& ar) {
    int copy = value;
    ar(CEREAL_NVP(copy));
  }
};

struct TooWide {
  std::array<double, 105> values{};
  void serialize(auto& ar) { ar(values); }
};

template <int Step>
struct Stepped {
  float value = 0;
  void serialize(auto& ar) { field(ar, "value", value, precision(Step)); }
};

void expect_refused(const Schema& schema, const std::string& words) {
  EXPECT_NE(std::string(schema.status().message()).find(words), std::string::npos)
      << schema.status();
}

TEST(Schema, RefusesWhatCannotReplicateByName) {
  expect_refused(Schema().entity<Copying>("C"), R"("C": field "copy" is not a member)");
  expect_refused(Schema().entity<TooWide>("W"), "takes 210 words of 32 bits, and the limit is 208");
  expect_refused(Schema().entity<Stepped<-1>>("S"), R"(field "value" needs a precision)");
  expect_refused(Schema().entity<Placed>("A").entity<Engine>("A"), "is declared twice");
  expect_refused(Schema().entity<Placed>("A").entity<Placed>("B"), "is the same struct as");
  expect_refused(Schema().entity<Placed>("A", {.rate = -1}), "the send rate is -1");
  expect_refused(Schema().input<Engine>("A").input<Placed>("B"), "a schema has one");
}

TEST(Schema, TheFingerprintTellsAPrecisionOrAnInputApart) {
  EXPECT_NE(Schema().input<Engine>("I").fingerprint(), Schema().input<Placed>("I").fingerprint());
  EXPECT_EQ(Schema().entity<Stepped<1>>("S").fingerprint(),
            Schema().entity<Stepped<1>>("S").fingerprint());
  EXPECT_NE(Schema().entity<Stepped<1>>("S").fingerprint(),
            Schema().entity<Stepped<2>>("S").fingerprint());
}

template <typename T>
struct Holding {
  T held;
  void serialize(auto& ar) { ar(held); }
};

template <typename Leaf>
struct Branching {
  std::vector<Branching> left;
  std::unique_ptr<Branching> right;
  std::optional<Leaf> leaf;
  void serialize(auto& ar) { ar(left, right, leaf); }
};

TEST(Schema, TheFingerprintTellsWhatAnEmptyContainerWouldHold) {
  const auto all =
      []<typename... Held>(std::type_identity<std::tuple<Held...>>) {
        return std::vector{Schema().input<Holding<Held>>("I").fingerprint()...};
      }(std::type_identity<std::tuple<
            std::vector<int>, std::vector<float>, std::vector<bool>, std::string,
            std::vector<std::string>, std::vector<Stepped<1>>, std::vector<Stepped<2>>,
            std::map<int, Stepped<1>>, std::map<int, Stepped<2>>, std::optional<int>,
            std::optional<unsigned>, std::variant<int, Stepped<1>>, std::variant<int, Stepped<2>>,
            Branching<Stepped<1>>, Branching<Stepped<2>>>>());
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), all.size());

  using Bag = Holding<Holding<std::vector<int>>>;
  using OtherBag = Holding<Holding<std::vector<float>>>;
  EXPECT_NE(Schema().entity<Holding<std::vector<Bag>>>("E").fingerprint(),
            Schema().entity<Holding<std::vector<OtherBag>>>("E").fingerprint());
  EXPECT_EQ(Schema().input<Holding<std::vector<int>>>("I").fingerprint(),
            Schema().input<Holding<std::set<int>>>("I").fingerprint());
}

}  // namespace
}  // namespace tickwire
