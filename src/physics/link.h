#pragma once

#include "physics/rigid.h"

namespace tickwire::physics {

/// A joint. Apart from its motors it has no state: all else follows from its two bodies.
struct Link {
  enum class Kind : std::uint8_t { fixed, ball, hinge, hinge2, slider };

  /// One way in which the joint can move: how far it has, and about or along what in the world. The
  /// axis is zero where there is none, as for a wheel whose axle is in line with its steering.
  struct Freedom {
    double position = 0;
    double speed = 0;
    Vec axis{0};
  };

  /// The options must have passed their check.
  Link(BodySlot its_base, BodySlot its_part, const JointOptions& options);

  [[nodiscard]] BodySlot other(BodySlot slot) const { return slot == base ? part : base; }
  /// Its place among the joints of one of its two bodies.
  std::size_t& rank_at(BodySlot slot) { return slot == base ? base_rank : part_rank; }

  /// What `motor` drives. For a ball, its swing.
  [[nodiscard]] Freedom travel(const Rigid& its_base, const Rigid& its_part) const;
  [[nodiscard]] Freedom steer(const Rigid& its_base, const Rigid& its_part) const;

  BodySlot base;
  BodySlot part;
  Kind kind;
  bool collide;
  Vec anchor;
  Vec part_anchor;
  Quat rotation;
  /// `limits` are about or along `axis`, which a hinge-2 steers about.
  Vec axis{0, 0, 1};
  Vec axle{0, 1, 0};
  std::optional<JointLimits> limits;
  std::optional<Suspension> suspension;

  Motor motor;
  Motor steering;
  /// Tells a joint from earlier ones in its slot.
  std::uint64_t serial = 0;
  std::size_t base_rank = 0;
  std::size_t part_rank = 0;
};

}  // namespace tickwire::physics
