// Values that lie deep inside others.

#include "stand.h"

namespace sweep {
namespace {

/// Each level is a type of its own, with one field.
template <int Levels>
struct Shell {
  int value = 0;
  Shell<Levels - 1> inner;

  void serialize(auto& ar) {
    tw::field(ar, "value", value);
    tw::field(ar, "inner", inner);
  }
};

template <>
struct Shell<0> {
  static void serialize(auto& /*ar*/) {}
};

/// It and its vector are each a level of an encoded value.
struct Branch {
  int value = 0;
  std::vector<Branch> branches;

  void serialize(auto& ar) { ar(value, branches); }
};

template <int Levels>
void each_value(Shell<Levels>& shell, [[maybe_unused]] absl::FunctionRef<void(int&)> visit) {
  if constexpr (Levels > 0) {
    visit(shell.value);
    each_value(shell.inner, visit);
  }
}

void each_value(Branch& branch, absl::FunctionRef<void(int&)> visit) {
  visit(branch.value);
  for (Branch& inner : branch.branches) each_value(inner, visit);
}

template <typename T>
std::vector<int> values_of(T value) {
  std::vector<int> values;
  each_value(value, [&](int each) { values.push_back(each); });
  return values;
}

/// Builds the schema and its fingerprint, as each end does once.
template <typename T>
Cost declare(int levels) {
  constexpr int kTimes = 50;
  const tw::Duration start = tw::thread_cpu_time();
  for (int time = 0; time < kTimes; ++time) {
    const tw::Schema schema = tw::Schema().entity<T>("Deep");
    if (!schema.status().ok() || schema.fingerprint() == 0)
      throw std::runtime_error(schema.status().ToString());
  }
  return {.job = 1.0 * levels * kTimes, .server = tw::thread_cpu_time() - start};
}

/// Changes the number at every level of some entities, in each tick.
template <typename T>
Cost write_levels(int levels, const T& first) {
  constexpr int kEntities = 20;
  constexpr int kWrites = 60;
  Stand stand(tw::Schema().entity<T>("Deep"));
  tw::World& world = stand.world();
  for (int i = 0; i < kEntities; ++i) world.spawn(T(first));
  const auto arrived = [&](tw::Client& client) {
    bool same = client.count<T>() == kEntities;
    client.each<T>([&](tw::Ref<T> copy) {
      same = same && values_of(*copy) == values_of(*world.find<T>(copy.id()));
    });
    return same;
  };
  stand.add_clients(10);
  stand.prepare(arrived);
  const auto raise = [&](int& value) { value += static_cast<int>(stand.random.below(3)); };
  for (int tick = 0; tick < kWrites; ++tick) {
    stand.step([&] { world.each<T>([&](tw::Ref<T> each) { each_value(*each.edit(), raise); }); });
  }
  return stand.finish(1.0 * levels * kEntities * kWrites, arrived);
}

Cost with_shell(int levels, auto run) {
  return levels == 2 ? run(Shell<2>{}) : levels == 20 ? run(Shell<20>{}) : run(Shell<200>{});
}

Cost declared_objects(int levels) {
  return with_shell(levels, [=]<typename T>(const T& /*shell*/) { return declare<T>(levels); });
}

Cost written_objects(int levels) {
  return with_shell(levels, [=](const auto& shell) { return write_levels(levels, shell); });
}

Cost written_collections(int levels) {
  Branch root;
  Branch* tip = &root;
  for (int level = 0; level < levels; level += 2) tip = &tip->branches.emplace_back();
  return write_levels(levels, root);
}

constexpr Case kNestingCases[] = {
    {"levels of nested objects, declared", "level", 2, declared_objects},
    {"levels of nested objects", "level written", 2, written_objects},
    {"levels of nested collections", "level written", 2, written_collections},
};

}  // namespace

std::span<const Case> nesting_cases() { return kNestingCases; }

}  // namespace sweep
