#include "c_api/rig.h"
#include "c_api/type.h"
#include "schema/boxed.h"
#include "schema/item_differ.h"
#include "tickwire/base/random.h"

namespace tickwire::maps_test {
namespace {

struct Ledger {
  std::map<std::int16_t, double> sums;

  void serialize(auto& ar) { ar(CEREAL_NVP(sums)); }
};

/// It has padding, which is not sent.
struct Sum {
  std::int16_t key;
  double value;
};
struct CLedger {
  tw_list sums;
};
constexpr tw_field kSumFields[] = {{TW_FIELD(Sum, key), .kind = TW_INT16},
                                   {TW_FIELD(Sum, value), .kind = TW_DOUBLE}};
constexpr tw_struct kSum{TW_STRUCT_OF(Sum, kSumFields)};
constexpr tw_field kLedgerFields[] = {
    {TW_FIELD(CLedger, sums), .kind = TW_STRUCT, .container = TW_MAP, .members = &kSum}};
constexpr tw_struct kLedger{TW_STRUCT_OF(CLedger, kLedgerFields)};

TEST(CMaps, AMapOfNumbersFollowsTheEditsOfOneInCppAndSavesTheSameBytes) {
  tw_schema c_schema;
  const tw_type* type = tw_schema_entity(&c_schema, "Ledger", &kLedger, nullptr);
  const Field& in_c = c_schema.checked().entity_types()[0].fields[0];
  const Schema schema = Schema().entity<Ledger>("Ledger");
  const Field& in_cpp = schema.entity_types()[0].fields[0];
  Ledger ledger;
  const Boxed copy(*type);
  Items was;
  ItemDiffer differ;
  Random random(1);
  int edits = 0;
  for (int round = 0; round < 200; ++round) {
    for (std::uint32_t left = 1 + random.below(6); left > 0; --left) {
      const auto key = static_cast<std::int16_t>((20 * static_cast<int>(random.below(40))) - 400);
      ledger.sums[key] = random.uniform(0, 1);
      if (random.chance(0.2)) ledger.sums.erase(key);
    }
    Items now;
    ASSERT_TRUE(now.save(in_cpp, detail::bytes_of(ledger)).ok());
    differ.compare(in_cpp, was, now);
    std::vector<std::byte> bytes;
    const bool edited = round > 0 && differ.append_edits(in_cpp, was, now, bytes);
    if (!edited) now.append_whole(in_cpp, bytes);
    edits += edited ? 1 : 0;
    ASSERT_TRUE((edited ? apply_edits : apply_whole)(in_c, bytes, Source::server, copy.get()).ok());
    Items saved;
    ASSERT_TRUE(saved.save(in_c, copy.get()).ok());
    ASSERT_EQ(saved.count(), ledger.sums.size());
    ASSERT_TRUE(std::ranges::equal(saved.bytes(), now.bytes())) << round;
    was = std::move(now);
  }
  EXPECT_GT(edits, 150);
}

}  // namespace
}  // namespace tickwire::maps_test
