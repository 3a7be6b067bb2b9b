#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "replication/rig.h"
#include "tickwire/world/commit.h"

namespace tickwire::testing::item_writes {
namespace {

struct Stock {
  std::vector<int> list;
  std::deque<std::string> queue;
  std::set<int> set;
  std::unordered_map<int, std::string> names;
  /// The server's, whoever owns the entity.
  std::map<int, int> ledger;

  void serialize(auto& ar) {
    ar(CEREAL_NVP(list), CEREAL_NVP(queue), CEREAL_NVP(set), CEREAL_NVP(names));
    field(ar, "ledger", ledger, server_writes);
  }
  friend bool operator==(const Stock&, const Stock&) = default;
};

void each_member(auto visit) {
  visit(&Stock::list), visit(&Stock::queue), visit(&Stock::set), visit(&Stock::names);
  visit(&Stock::ledger);
}

constexpr int kStocked = 200;

Stock full_stock() {
  Stock stock;
  for (int i = 0; i < kStocked; ++i) {
    stock.list.push_back(i % 7);
    stock.set.insert(i);
    stock.ledger[i] = i;
    if (i % 2 != 0) continue;
    stock.queue.push_back("item " + std::to_string(i));
    stock.names[i] = std::to_string(i);
  }
  return stock;
}

template <typename Item>
Item any_item(Random& random) {
  if constexpr (std::is_same_v<Item, std::string>) {
    return std::string(random.below(9), 'x');
  } else {
    return static_cast<int>(random.below(4));
  }
}

/// Makes one random change through the handle, and the same by hand to `model`.
template <typename T>
void write_item(Var<T> items, T& model, Random& random) {
  const auto item = any_item<detail::ItemOf<T>>(random);
  const std::uint32_t kind = random.below(3);
  if constexpr (detail::Keyed<T>) {
    // Mostly among a few keys, so that one is written several times in a tick.
    const auto key = static_cast<int>(random.below(random.chance(0.5) ? 4 : kStocked + 50));
    if (kind == 0) {
      EXPECT_EQ(items.erase(key), model.erase(key) == 1);
    } else if constexpr (detail::Mapped<T>) {
      items.set_item(key, model[key] = item);
    } else {
      EXPECT_EQ(items.insert(key), model.insert(key).second);
    }
  } else {
    const auto places = static_cast<std::uint32_t>(model.size() + (kind == 0 ? 1 : 0));
    if (places == 0) return;
    const std::uint32_t near = random.below(random.chance(0.7) ? std::min(places, 3U) : places);
    const std::uint32_t index = random.chance(0.5) ? near : places - 1 - near;
    if (kind == 0) {
      index == model.size() ? items.push_back(item) : items.insert(index, item);
      model.insert(model.begin() + index, item);
    } else if (kind == 1) {
      items.erase(index);
      model.erase(model.begin() + index);
    } else {
      items.set_item(index, model[index] = item);
    }
  }
}

/// Some item operations on each collection that this side writes, now and then among plain edits.
void write_some(Ref<Stock> stock, Random& random, bool overrule) {
  each_member([&]<typename T>(T Stock::* member) {
    const Var<T> items = stock.var(member);
    if (!(items.is_active() || overrule) || random.chance(0.5)) return;
    T model = items.get();
    for (std::uint32_t left = random.below(random.chance(0.02) ? 150 : 5); left > 0; --left) {
      write_item(items, model, random);
      if (!random.chance(0.005) || model.empty()) continue;
      model.erase(model.begin());
      *items.edit() = model;
    }
    EXPECT_EQ(items.get(), model);
  });
}

template <typename T>
void replay(T& items, const ItemChange<T>& change) {
  if constexpr (detail::Mapped<T>) {
    ASSERT_EQ(items.contains(change.key), change.was != nullptr);
    ASSERT_TRUE(change.was == nullptr || items.at(change.key) == *change.was);
    items.erase(change.key);
    if (change.now != nullptr) items[change.key] = *change.now;
  } else if constexpr (detail::Keyed<T>) {
    ASSERT_TRUE(change.now != nullptr ? items.insert(*change.now).second
                                      : items.erase(*change.was) == 1);
  } else {
    ASSERT_LT(change.key, items.size() + (change.was == nullptr ? 1 : 0));
    auto place = items.begin() + static_cast<std::ptrdiff_t>(change.key);
    ASSERT_TRUE(change.was == nullptr || *place == *change.was);
    if (change.was != nullptr) place = items.erase(place);
    if (change.now != nullptr) items.insert(place, *change.now);
  }
}

/// Rebuilds, from `on_items` alone, the collections that a world does not write.
class Follower {
 public:
  Follower(World& world, EntityId id) : world_(world), id_(id) {
    world.on_enter<Stock>([this](Ref<Stock> stock) { shadow_ = *stock; });
    each_member([&]<typename T>(T Stock::* member) {
      world.on_items(member, [this, member](Ref<Stock>, const ItemChange<T>& change) {
        replay(shadow_.*member, change);
      });
    });
  }

  /// Call it after this world has written what it is not active for.
  void copy_all() { shadow_ = *world_.find<Stock>(id_); }

  void check() {
    const Ref<Stock> stock = world_.find<Stock>(id_);
    each_member([&](auto member) {
      EXPECT_TRUE(!stock || stock.var(member).is_active() || shadow_.*member == (*stock).*member);
    });
  }

 private:
  World& world_;
  EntityId id_;
  Stock shadow_;
};

void run_seed(std::uint64_t seed) {
  Random random(seed);
  Rig rig(Schema().entity<Stock>("Stock", {.rate = seed % 4 == 0 ? 20.0 : 0.0}), seed);
  const TickLink rough{.delay = 2, .jitter = 2, .loss = 0.2, .ack_loss = 0.2};
  RigClient& owner = rig.join(rough);
  RigClient& viewer = rig.join(rough);
  // An audit compares each value with what its logs have led to.
  for (World* world : {&rig.world, &owner.world}) world->audit_writes(seed % 3 == 0);
  rig.step();
  const Ref<Stock> stock = rig.world.spawn(full_stock());
  const bool leased = seed % 2 == 1;
  if (leased) stock.set_owner(owner.peer, ActiveSide::owner);
  Follower on_server(rig.world, stock.id());
  Follower on_owner(owner.world, stock.id());
  Follower on_viewer(viewer.world, stock.id());
  std::vector<RigClient*> clients = {&owner, &viewer};
  constexpr int kTicks = 90;
  for (int tick = 0; tick < kTicks + 80; ++tick) {
    const bool overrule = leased && tick == 70;
    if (tick < kTicks) write_some(stock, random, overrule);
    const Ref<Stock> own = owner.world.find<Stock>(stock.id());
    if (own && tick < kTicks) write_some(own, random, false);
    if (tick == 30) viewer.peer.hide(stock);
    if (tick == 40) viewer.peer.show(stock);
    if (tick % 45 == 5) clients.push_back(&rig.join());
    if (overrule) on_server.copy_all();
    rig.step();
    if (tick >= kTicks + 10 && tick % 10 != 9) continue;
    for (Follower* follower : {&on_server, &on_owner, &on_viewer}) follower->check();
  }
  for (RigClient* client : clients) EXPECT_TRUE(*client->world.find<Stock>(stock.id()) == *stock);
  EXPECT_EQ(rig.reports, std::vector<std::string>());
}

TEST(ItemWrites, EveryCopyAndEveryFollowerOfCallbacksEndsAsTheWriterHasIt) {
  for (std::uint64_t seed = 1; seed <= 8 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    run_seed(seed);
  }
}

/// Counts how often any is saved or loaded.
struct Coin {
  static inline int codings = 0;
  float worth = 0;

  void serialize(auto& ar) {
    ++codings;
    field(ar, "worth", worth, range(0, 1000));
  }
  friend bool operator==(const Coin&, const Coin&) = default;
};

struct Vault {
  std::map<int, Coin> coins;
  std::vector<Coin> stack;
  std::vector<Coin> held;
  std::vector<int> few;
  int aim = 0;

  void serialize(auto& ar) {
    ar(CEREAL_NVP(coins), CEREAL_NVP(stack), CEREAL_NVP(few));
    field(ar, "held", held, manual);
    field(ar, "aim", aim, owner_writes);
  }
};

class Vaults : public ::testing::Test {
 protected:
  Vaults() {
    for (World* world : {&rig.world, &ann.world, &bob.world}) {
      world->audit_writes(false);
      world->on_items(&Vault::coins, [this](auto /*vault*/, const auto& /*change*/) { ++heard; });
    }
    for (int key = 0; key < 1000; ++key) vault.edit()->coins[key] = {};
    vault.edit()->stack.resize(1000);
    vault.edit()->held.resize(1000);
    rig.step(20);
  }

  Ref<Vault> copy(RigClient& client) { return client.world.find<Vault>(vault.id()); }

  void expect_arrived() {
    rig.step(20);
    for (RigClient* client : {&ann, &bob}) {
      EXPECT_TRUE(copy(*client)->coins == vault->coins && copy(*client)->stack == vault->stack);
      EXPECT_EQ(copy(*client)->few, vault->few);
    }
  }

  /// Ten ticks of three writes each must not walk any collection, on any side.
  void expect_cheap(Ref<Vault> written) {
    Coin::codings = heard = 0;
    for (int tick = 1; tick <= 10; ++tick, rig.step()) {
      written.var(&Vault::coins).set_item(tick, {static_cast<float>(tick)});
      written.var(&Vault::stack).push_back({1});
      written.var(&Vault::few).push_back(tick);
    }
    expect_arrived();
    EXPECT_EQ(vault->coins.at(10).worth, 10);
    EXPECT_EQ(heard, 20);
    EXPECT_LT(Coin::codings, 1000);
    EXPECT_EQ(rig.reports, std::vector<std::string>());
  }

  Rig rig{Schema().entity<Vault>("Vault")};
  RigClient& ann = rig.join();
  RigClient& bob = rig.join();
  Ref<Vault> vault = rig.world.spawn(Vault{});
  int heard = 0;
};

TEST_F(Vaults, TheServersWritesCostWhatTheyChange) { expect_cheap(vault); }

TEST_F(Vaults, SoTheyDoOnAnEntityWhoseOwnerWritesOtherFields) {
  vault.set_owner(ann.peer);
  rig.step(20);
  expect_cheap(vault);
}

TEST_F(Vaults, SoDoAnOwnersWrites) {
  vault.set_owner(ann.peer, ActiveSide::owner);
  rig.step(20);
  expect_cheap(copy(ann));
}

TEST_F(Vaults, WritesThatUndoEachOtherSendNothing) {
  const std::uint64_t datagrams = ann.datagrams;
  for (const float worth : {5.0F, 0.0F}) {
    vault.var(&Vault::coins).erase(3);
    vault.var(&Vault::coins).set_item(3, {worth});
    vault.var(&Vault::stack).set_item(3, {worth});
  }
  vault.var(&Vault::stack).push_back({1});
  vault.var(&Vault::stack).erase(1000);
  expect_arrived();
  EXPECT_EQ(ann.datagrams, datagrams);
}

TEST_F(Vaults, AQueueThatRollsFarInOneTickIsNotWalked) {
  vault.edit()->stack.resize(10'000);
  rig.step(20);
  Coin::codings = 0;
  for (int i = 1; i <= 100; ++i) {
    vault.var(&Vault::stack).erase(0);
    vault.var(&Vault::stack).push_back({static_cast<float>(i)});
  }
  expect_arrived();
  EXPECT_LT(Coin::codings, 1000);
}

TEST_F(Vaults, AnOwnersItemWritesAreNotChargedForAllThatItHolds) {
  vault.edit()->stack.resize(9000);
  const Ref<Vault> second = rig.world.spawn(Vault(*vault));
  for (const Ref<Vault> each : {vault, second}) each.set_owner(ann.peer, ActiveSide::owner);
  rig.step(40);
  int overruled = 0;
  ann.world.on_any_overrule([&](EntityRef) { ++overruled; });
  for (int tick = 0; tick < 900; ++tick, rig.step()) {
    ann.world.each<Vault>(
        [&](Ref<Vault> own) { own.var(&Vault::stack).set_item(0, {static_cast<float>(tick)}); });
  }
  expect_arrived();
  EXPECT_EQ(second->stack[0].worth, 899);
  EXPECT_EQ(overruled, 0);
}

struct Knock {
  using Target = Vault;
  void serialize(auto& /*ar*/) {}
};

TEST(ItemWrites, AnOwnersReferenceIsStillGoodAfterACall) {
  Rig rig(Schema().entity<Vault>("Vault").call<Knock>("Knock", {.to = To::server}));
  rig.world.handle<Knock>([](Ref<Vault>, Peer, Knock) {});
  RigClient& ann = rig.join();
  ann.world.audit_writes(false);
  rig.step();
  const Ref<Vault> vault = rig.world.spawn(Vault{.few = {1, 2}});
  vault.set_owner(ann.peer, ActiveSide::owner);
  rig.step(20);
  const Ref<Vault> own = ann.world.find<Vault>(vault.id());
  std::vector<int>& few = own.edit()->few;
  ASSERT_TRUE(own.tell(Knock{}).ok());
  few[0] = 5;
  rig.step(20);
  EXPECT_EQ(vault->few, (std::vector{5, 2}));
}

TEST_F(Vaults, MistakesAreRefusedAndLaterWritesStillArrive) {
  const Var<std::vector<Coin>> stack = vault.var(&Vault::stack);
  stack.erase(0);
  EXPECT_THROW(stack.erase(999), UsageError);
  EXPECT_THROW(stack.set_item(999, {}), UsageError);
  EXPECT_THROW(stack.insert(1000, {}), UsageError);
  EXPECT_THROW(copy(ann).var(&Vault::stack).push_back({}), UsageError);
  stack.insert(999, {7});
  expect_arrived();
  EXPECT_EQ(copy(ann)->stack.back().worth, 7);
}

TEST_F(Vaults, AValueThatCannotGoAsItIsIsReportedAndTheRestFollowsOnceItCan) {
  const Var<std::vector<Coin>> stack = vault.var(&Vault::stack);
  stack.set_item(0, {2000});
  rig.step(70);
  EXPECT_EQ(copy(ann)->stack[0].worth, 1000);
  stack.set_item(0, {NAN});
  rig.step();
  stack.set_item(1, {1});
  rig.step(20);
  EXPECT_EQ(copy(ann)->stack[1].worth, 0);
  EXPECT_EQ(rig.reports.size(), 2U);
  stack.set_item(0, {3});
  expect_arrived();
}

TEST_F(Vaults, AManualCollectionWaitsForItsRelease) {
  vault.var(&Vault::held).push_back({1});
  rig.step(20);
  EXPECT_EQ(copy(ann)->held.size(), 1000U);
  vault.var(&Vault::held).invalidate();
  rig.step(20);
  EXPECT_EQ(copy(ann)->held.size(), 1001U);
}

TEST_F(Vaults, AnOwnerIsHeldToItsLimit) {
  vault.set_owner(ann.peer, ActiveSide::owner);
  rig.step(20);
  const Var<std::vector<Coin>> stack = copy(ann).var(&Vault::stack);
  for (int tick = 0; tick < 90; ++tick, rig.step()) {
    for (int i = 0; i < 100; ++i) stack.push_back({});
  }
  // The other collections take 12,000 bytes, and each coin four.
  EXPECT_EQ(vault->stack.size(), (kMaxOwnerValueBytes - 12'000) / 400 * 100);
  EXPECT_FALSE(rig.reports.empty());
  for (int key = 0; key < 400; ++key) copy(ann).var(&Vault::coins).erase(key);
  expect_arrived();
  EXPECT_EQ(vault->stack.size(), 10'000U);
}

TEST_F(Vaults, ATapIsShownWholeValues) {
  vault.var(&Vault::stack).push_back({1});
  rig.step();
  std::vector<std::size_t> sizes;
  const CommitTap tap(rig.world, [&](Commit& commit) {
    for (const Commit::Value& value : commit.types[0].values) {
      if (value.field == 1) sizes.push_back(value.bytes.size);
    }
  });
  vault.var(&Vault::stack).push_back({2});
  expect_arrived();
  EXPECT_EQ(sizes, (std::vector<std::size_t>{2 + (4 * 1001), 2 + (4 * 1002)}));
}

}  // namespace
}  // namespace tickwire::testing::item_writes
