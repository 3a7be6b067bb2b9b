#pragma once

#include <variant>

#include "physics/geometry.h"
#include "tickwire/physics/pose_2d.h"
#include "world/store.h"

namespace tickwire::physics {

/// The member of an entity that holds a body's pose, in 2D or 3D, and the value that the body and
/// it last agreed on. Any difference between those is the game's or the network's doing.
class PoseField {
 public:
  template <typename P>
  explicit PoseField(const Var<P>& var) : held_(Held<P>{var, var.get()}) {}

  [[nodiscard]] Pose read() const {
    return std::visit([](const auto& held) { return widen(held.var.get()); }, held_);
  }
  [[nodiscard]] bool changed() const {
    return std::visit([](const auto& held) { return held.var.get() != held.agreed; }, held_);
  }
  [[nodiscard]] bool is_active() const {
    return std::visit([](const auto& held) { return held.var.is_active(); }, held_);
  }
  [[nodiscard]] std::uint16_t agreed_teleports() const {
    return std::visit([](const auto& held) { return held.agreed.teleports; }, held_);
  }

  /// Whether it is sent to every client that sees the entity.
  [[nodiscard]] bool is_public() const {
    return std::visit([](const auto& held) { return is_for_all(held.var); }, held_);
  }

  void accept() {
    std::visit([](auto& held) { held.agreed = held.var.get(); }, held_);
  }
  void undo() {
    std::visit([](auto& held) { held.var = held.agreed; }, held_);
  }
  /// The entity is not marked as written if the value is the same.
  void write(const Pose& pose) {
    std::visit([&](auto& held) { held.put(pose); }, held_);
  }

  /// Calls `visit(var, agreed)`.
  void expose(auto visit) {
    std::visit([&](auto& held) { visit(held.var, held.agreed); }, held_);
  }

 private:
  template <typename P>
  static bool is_for_all(const Var<P>& var) {
    detail::Record& record = var.entity().record();
    const detail::Store& store = detail::Store::of(record);
    const auto offset = static_cast<std::size_t>(detail::bytes_of(var.get()) - record.at(0));
    bool sent = false;
    bool secret = false;
    store.each_field({offset, sizeof(P)}, [&](std::size_t index) {
      sent = true;
      secret |= store.type.fields[index].options.readers != Readers::all;
    });
    return sent && !secret;
  }

  static Pose widen(const Pose& pose) { return pose; }
  static Pose widen(const Pose2D& pose) { return to_3d(pose); }

  template <typename P>
  struct Held {
    Var<P> var;
    P agreed;

    void put(const Pose& pose) {
      if constexpr (std::is_same_v<P, Pose>) {
        agreed = pose;
      } else {
        agreed = to_2d(pose);
      }
      if (var.get() != agreed) var = agreed;
    }
  };

  std::variant<Held<Pose>, Held<Pose2D>> held_;
};

inline Quat rotation_of(const Pose& pose) { return glm::normalize(Quat(pose.rotation)); }

}  // namespace tickwire::physics
