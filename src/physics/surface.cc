#include "physics/surface.h"

#include <absl/strings/str_cat.h>

#include "physics/checks.h"
#include "tickwire/physics/shapes.h"

namespace tickwire::physics {
namespace {

Bounds bounds_of(const Triangle& corners) {
  return {glm::min(corners[0], glm::min(corners[1], corners[2])),
          glm::max(corners[0], glm::max(corners[1], corners[2]))};
}

void visit_if_met(const Triangle& triangle, const Path& path, Surface::Visit visit) {
  if (path.overlaps(bounds_of(triangle))) visit(triangle);
}

/// A tree that halves the list of triangles at each level. Node n has children 2n and 2n + 1.
class Mesh final : public Surface {
 public:
  using Corners = TriangleMesh::Corners;

  Mesh(std::span<const glm::vec3> vertices, std::span<const Corners> triangles)
      : vertices_(vertices.begin(), vertices.end()) {
    for (const Corners& corners : triangles) {
      const auto [a, b, c] = triangle(corners);
      const double longest = std::max({squared(b - a), squared(c - a), squared(c - b)});
      if (squared(glm::cross(b - a, c - a)) > std::max(1e-24, 1e-14 * longest * longest)) {
        triangles_.push_back(corners);
      }
    }
    if (triangles_.empty()) throw UsageError("the mesh has no triangle with an area: give it one");
    build(1, triangles_);
    bounds = nodes_[1];
  }

  void find(const Path& path, Visit visit) const override { find(1, triangles_, path, visit); }

 private:
  static constexpr std::size_t kLeafSize = 4;

  [[nodiscard]] Triangle triangle(const Corners& corners) const {
    return {vertices_[corners[0]], vertices_[corners[1]], vertices_[corners[2]]};
  }

  void build(std::size_t node, std::span<Corners> held) {
    Bounds all = bounds_of(triangle(held[0]));
    for (const Corners& corners : held) all = all.joined(bounds_of(triangle(corners)));
    nodes_.resize(std::max(nodes_.size(), node + 1));
    nodes_[node] = all;
    if (held.size() <= kLeafSize) return std::sort(held.begin(), held.end());
    const Vec size = all.half();
    const int axis = size.z > std::max(size.x, size.y) ? 2 : size.y > size.x ? 1 : 0;
    const std::size_t half = held.size() / 2;
    // Ties are broken, so that every standard library makes the same tree.
    std::ranges::nth_element(held, held.subspan(half).begin(), {}, [&](const Corners& corners) {
      return std::pair(
          vertices_[corners[0]][axis] + vertices_[corners[1]][axis] + vertices_[corners[2]][axis],
          corners);
    });
    build(2 * node, held.first(half));
    build((2 * node) + 1, held.subspan(half));
  }

  void find(std::size_t node, std::span<const Corners> held, const Path& path, Visit visit) const {
    if (!path.overlaps(nodes_[node])) return;
    if (held.size() <= kLeafSize) {
      for (const Corners& corners : held) visit_if_met(triangle(corners), path, visit);
      return;
    }
    find(2 * node, held.first(held.size() / 2), path, visit);
    find((2 * node) + 1, held.subspan(held.size() / 2), path, visit);
  }

  std::vector<glm::vec3> vertices_;
  std::vector<Corners> triangles_;
  std::vector<Bounds> nodes_;
};

class Grid final : public Surface {
 public:
  Grid(std::span<const float> heights, std::size_t columns, double spacing)
      : heights_(heights.begin(), heights.end()),
        columns_(columns),
        spacing_(spacing),
        all_{.high = {columns - 1, (heights.size() / columns) - 1}} {
    const auto [lowest, highest] = measure(1, all_);
    const Vec half = Vec(all_.high[0], all_.high[1], 0) * (spacing / 2);
    bounds = {{-half.x, -half.y, lowest}, {half.x, half.y, highest}};
    solid_beneath = true;
  }

  void find(const Path& path, Visit visit) const override { find(1, all_, {}, path, visit); }

 private:
  using Sample = std::array<std::size_t, 2>;
  struct Patch {
    Sample low{};
    Sample high{};

    [[nodiscard]] std::size_t cells() const { return (high[0] - low[0]) * (high[1] - low[1]); }
    [[nodiscard]] std::size_t long_axis() const {
      return high[1] - low[1] > high[0] - low[0] ? 1 : 0;
    }
    [[nodiscard]] std::array<Patch, 2> halves() const {
      const std::size_t axis = long_axis();
      std::array<Patch, 2> both{*this, *this};
      both[0].high[axis] = both[1].low[axis] = (low[axis] + high[axis]) / 2;
      return both;
    }
  };
  struct Relief {
    float lowest = HUGE_VALF;
    float highest = -HUGE_VALF;

    void include(float height) {
      lowest = std::min(lowest, height);
      highest = std::max(highest, height);
    }
  };

  /// A smaller patch is not cut up by `measure`, and its parts take its relief.
  static constexpr std::size_t kLeastHalved = 32;

  Relief measure(std::size_t node, const Patch& patch) {
    Relief relief;
    if (patch.cells() >= kLeastHalved) {
      for (const std::size_t half : {0U, 1U}) {
        const Relief own = measure((2 * node) + half, patch.halves()[half]);
        relief.include(own.lowest);
        relief.include(own.highest);
      }
    } else {
      for (std::size_t row = patch.low[1]; row <= patch.high[1]; ++row) {
        for (std::size_t column = patch.low[0]; column <= patch.high[0]; ++column)
          relief.include(heights_[(row * columns_) + column]);
      }
    }
    reliefs_.resize(std::max(reliefs_.size(), node + 1));
    return reliefs_[node] = relief;
  }

  [[nodiscard]] Vec place(const Sample& sample, double z) const {
    return {bounds.low.x + (spacing_ * static_cast<double>(sample[0])),
            bounds.low.y + (spacing_ * static_cast<double>(sample[1])), z};
  }
  [[nodiscard]] Vec vertex(const Sample& sample) const {
    return place(sample, heights_[(sample[1] * columns_) + sample[0]]);
  }

  /// `node` is zero for a patch that was not measured, and `relief` is then that of one around it.
  void find(std::size_t node, const Patch& patch, Relief relief, const Path& path,
            Visit visit) const {
    if (node != 0) relief = reliefs_[node];
    if (!path.overlaps({place(patch.low, relief.lowest), place(patch.high, relief.highest)}))
      return;
    if (patch.cells() == 1) {
      const Vec first = vertex(patch.low);
      const Vec last = vertex(patch.high);
      visit_if_met({first, vertex({patch.high[0], patch.low[1]}), last}, path, visit);
      visit_if_met({first, last, vertex({patch.low[0], patch.high[1]})}, path, visit);
      return;
    }
    const std::array<Patch, 2> halves = patch.halves();
    const std::size_t near = path.direction[static_cast<int>(patch.long_axis())] < 0 ? 1 : 0;
    for (const std::size_t half : {near, 1 - near}) {
      find(patch.cells() >= kLeastHalved ? (2 * node) + half : 0, halves[half], relief, path,
           visit);
    }
  }

  std::vector<float> heights_;
  std::size_t columns_;
  double spacing_;
  Patch all_;
  /// Node n has halves 2n and 2n + 1. They let a ray pass over a valley without a look at its
  /// cells.
  std::vector<Relief> reliefs_;
};

}  // namespace
}  // namespace tickwire::physics

namespace tickwire {

HeightField::HeightField(std::span<const float> heights, std::size_t columns, float spacing) {
  if (columns < 2 || heights.size() % columns != 0 || heights.size() / columns < 2) {
    throw UsageError(absl::StrCat("the height field has ", heights.size(), " heights in rows of ",
                                  columns, ": give at least two whole rows of at least two"));
  }
  physics::require(physics::check_length("the spacing", spacing));
  for (const float height : heights) {
    physics::require(physics::check_range("a height", height, -kPhysicsReach, kPhysicsReach));
  }
  surface_ = std::make_shared<physics::Grid>(heights, columns, spacing);
}

TriangleMesh::TriangleMesh(std::span<const glm::vec3> vertices,
                           std::span<const Corners> triangles) {
  for (const glm::vec3& vertex : vertices) {
    physics::require(physics::check_place("a vertex", vertex));
  }
  for (const Corners& corners : triangles) {
    if (const std::uint32_t last = std::ranges::max(corners); last >= vertices.size()) {
      throw UsageError(absl::StrCat("a triangle names vertex ", last, " of ", vertices.size(),
                                    ": count them from zero"));
    }
  }
  surface_ = std::make_shared<physics::Mesh>(vertices, triangles);
}

}  // namespace tickwire
