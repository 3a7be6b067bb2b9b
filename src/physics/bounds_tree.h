#pragma once

#include <cstdint>

#include "base/table.h"
#include "physics/geometry.h"
#include "tickwire/physics/body.h"

namespace tickwire::physics {

using detail::BodySlot;

/// A balanced tree of boxes. Unlike ODE's quadtree it needs no extent and no up axis.
class BoundsTree {
 public:
  enum class NodeId : std::uint32_t { none = UINT32_MAX };

  /// No `insert` allocates until there are more leaves than this.
  void reserve(std::size_t leaves) { reserve_for<Node>(nodes_, 2 * leaves); }

  NodeId insert(BodySlot body, const Bounds& bounds);
  void erase(NodeId leaf);

  /// Appends the bodies that overlap `region`, which is `Bounds` or a `Path`, in an order that
  /// depends on the tree's history.
  template <typename Region>
  void find(const Region& region, std::vector<BodySlot>& found) const {
    if (root_ != NodeId::none) find(root_, region, found);
  }

  /// Visits the bodies on the path, the nearer branches first. `visit` may shorten the path.
  void walk(const Path& path, const auto& visit) const {
    if (root_ != NodeId::none) walk(root_, path, visit);
  }

  [[nodiscard]] const Bounds& bounds(NodeId leaf) const { return nodes_[leaf].bounds; }
  [[nodiscard]] int height() const { return root_ == NodeId::none ? 0 : nodes_[root_].height; }

 private:
  struct Node {
    Bounds bounds;
    /// In a free node, the next free one.
    NodeId parent = NodeId::none;
    NodeId left = NodeId::none;
    NodeId right = NodeId::none;
    BodySlot body{};
    /// Zero in a leaf.
    int height = 0;
  };

  template <typename Region>
  void find(NodeId under, const Region& region, std::vector<BodySlot>& found) const {
    const Node* node = &nodes_[under];
    for (; region.overlaps(node->bounds); node = &nodes_[node->right]) {
      if (node->height == 0) return found.push_back(node->body);
      find(node->left, region, found);
    }
  }

  void walk(NodeId under, const Path& path, const auto& visit) const {
    const Node& node = nodes_[under];
    if (!path.overlaps(node.bounds)) return;
    if (node.height == 0) return visit(node.body);
    const Vec across = nodes_[node.right].bounds.centre() - nodes_[node.left].bounds.centre();
    const bool left_first = glm::dot(across, path.direction) >= 0;
    walk(left_first ? node.left : node.right, path, visit);
    walk(left_first ? node.right : node.left, path, visit);
  }

  NodeId make(const Node& node);
  void release(NodeId node);
  [[nodiscard]] NodeId nearest_leaf(const Bounds& bounds) const;
  NodeId& link_to(NodeId node);
  void refit(NodeId node);
  void rebalance(NodeId node);
  void tighten(NodeId node);
  void trade(NodeId child, NodeId grandchild);
  void repair_from(NodeId node);

  Table<NodeId, Node> nodes_;
  NodeId root_ = NodeId::none;
  NodeId free_ = NodeId::none;
};

}  // namespace tickwire::physics
