#pragma once

#include "physics/rigid.h"
#include "tickwire/physics/contact.h"

namespace tickwire::physics {

/// Two bodies, the one with the lesser key first.
struct Pair {
  BodyKey key_a;
  BodyKey key_b;
  BodySlot a;
  BodySlot b;

  friend bool operator<(const Pair& x, const Pair& y) {
    return x.key_a != y.key_a ? x.key_a < y.key_a : x.key_b < y.key_b;
  }
  friend bool operator==(const Pair& x, const Pair& y) {
    return x.key_a == y.key_a && x.key_b == y.key_b;
  }
};

/// Makes events of the differences between what touched in one tick and in the next.
class Touches {
 public:
  struct Touch {
    Pair pair;
    Contact contact;
  };

  /// Says that this tick looks at all the triggers of a body, and maybe at its collisions, so that
  /// any which it does not `note` has ended.
  void examine(BodySlot slot, bool collisions) {
    Examined& examined = examined_.reach(slot);
    examined.triggers_at = tick_;
    if (collisions) examined.collisions_at = tick_;
    if (examined.first_dormant != kNone && !std::exchange(examined.stirred, true))
      stirred_.push_back(slot);
  }

  /// Undoes `examine`, for a body that this tick will not step after all.
  void pass_over(BodySlot slot) {
    Examined& examined = examined_.reach(slot);
    examined.triggers_at = examined.collisions_at = 0;
  }

  void note(const Touch& touch) { now_.push_back(touch); }

  /// The span is valid until the next call.
  std::span<const Contact> end_tick();

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  struct Examined {
    std::uint64_t triggers_at = 0;
    std::uint64_t collisions_at = 0;
    std::size_t first_dormant = kNone;
    bool stirred = false;
  };

  struct Neighbours {
    std::size_t previous = kNone;
    std::size_t next = kNone;
  };

  /// A pair that went to sleep while it touched. It is in a list of each of its two bodies, so that
  /// it costs nothing until one of them is examined.
  struct Dormant {
    Touch touch{};
    Neighbours of_a;
    Neighbours of_b;

    Neighbours& at(BodySlot slot) { return slot == touch.pair.a ? of_a : of_b; }
  };

  [[nodiscard]] bool examined(const Touch& touch) const;
  void merge_substeps();
  void lay_to_rest(const Touch& touch);
  void rouse(std::size_t index);
  void rouse_examined();

  std::uint64_t tick_ = 1;
  Table<BodySlot, Examined> examined_;
  std::vector<Touch> now_;
  std::vector<Touch> before_;
  std::vector<Dormant> dormant_;
  std::vector<std::size_t> free_;
  /// The bodies examined in this tick that have a dormant pair.
  std::vector<BodySlot> stirred_;
  std::vector<Contact> events_;
};

}  // namespace tickwire::physics
