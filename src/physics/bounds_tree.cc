#include "physics/bounds_tree.h"

#include <algorithm>
#include <utility>

namespace tickwire::physics {
namespace {

double girth(const Bounds& bounds) {
  const glm::dvec3 size = bounds.high - bounds.low;
  return size.x + size.y + size.z;
}

/// The slack leaves room to group bodies by where they are.
bool in_balance(int height, int other) { return std::abs(height - other) <= 4; }

}  // namespace

BoundsTree::NodeId BoundsTree::insert(BodySlot body, const Bounds& bounds) {
  const NodeId leaf = make({.bounds = bounds, .body = body});
  if (root_ == NodeId::none) return root_ = leaf;
  const NodeId sibling = nearest_leaf(bounds);
  const NodeId fork = make({.parent = nodes_[sibling].parent, .left = sibling, .right = leaf});
  link_to(sibling) = fork;
  nodes_[sibling].parent = nodes_[leaf].parent = fork;
  repair_from(fork);
  return leaf;
}

void BoundsTree::erase(NodeId leaf) {
  const NodeId fork = nodes_[leaf].parent;
  release(leaf);
  if (fork == NodeId::none) {
    root_ = NodeId::none;
    return;
  }
  const NodeId sibling = nodes_[fork].left == leaf ? nodes_[fork].right : nodes_[fork].left;
  link_to(fork) = sibling;
  nodes_[sibling].parent = nodes_[fork].parent;
  release(fork);
  repair_from(nodes_[sibling].parent);
}

BoundsTree::NodeId BoundsTree::make(const Node& node) {
  const NodeId id = free_ == NodeId::none ? nodes_.next_index() : free_;
  free_ = std::exchange(nodes_.reach(id), node).parent;
  return id;
}

void BoundsTree::release(NodeId node) { nodes_[node].parent = std::exchange(free_, node); }

BoundsTree::NodeId BoundsTree::nearest_leaf(const Bounds& bounds) const {
  // What a branch grows by decides. Its size breaks ties, or one huge body would attract all.
  const auto cost = [&](NodeId node) {
    const double joined = girth(nodes_[node].bounds.joined(bounds));
    return std::pair(nodes_[node].height == 0 ? joined : joined - girth(nodes_[node].bounds),
                     joined);
  };
  NodeId at = root_;
  while (nodes_[at].height > 0) {
    const Node& fork = nodes_[at];
    at = cost(fork.left) <= cost(fork.right) ? fork.left : fork.right;
  }
  return at;
}

BoundsTree::NodeId& BoundsTree::link_to(NodeId node) {
  if (nodes_[node].parent == NodeId::none) return root_;
  Node& parent = nodes_[nodes_[node].parent];
  return parent.left == node ? parent.left : parent.right;
}

void BoundsTree::refit(NodeId node) {
  Node& fork = nodes_[node];
  fork.bounds = nodes_[fork.left].bounds.joined(nodes_[fork.right].bounds);
  fork.height = 1 + std::max(nodes_[fork.left].height, nodes_[fork.right].height);
}

// Children have no order, so one swap is enough: the short child for the tallest grandchild.
void BoundsTree::rebalance(NodeId node) {
  const auto by_height = [&](NodeId parent) {
    const Node& fork = nodes_[parent];
    return nodes_[fork.left].height < nodes_[fork.right].height ? std::pair(fork.left, fork.right)
                                                                : std::pair(fork.right, fork.left);
  };
  const auto [shorter, taller] = by_height(node);
  if (in_balance(nodes_[taller].height, nodes_[shorter].height)) return tighten(node);
  trade(shorter, by_height(taller).second);
}

// Swaps by height alone mix far bodies into one branch, and a search then visits four times as
// many.
void BoundsTree::tighten(NodeId node) {
  const Node& fork = nodes_[node];
  double most = 0;
  std::pair best(NodeId::none, NodeId::none);
  for (const auto& [child, other] : {std::pair(fork.left, fork.right), {fork.right, fork.left}}) {
    const Node& lowered = nodes_[child];
    const Node& under = nodes_[other];
    if (under.height == 0) continue;
    for (const auto& [raised, kept] :
         {std::pair(under.left, under.right), {under.right, under.left}}) {
      const Node& stays = nodes_[kept];
      const double gain = girth(under.bounds) - girth(lowered.bounds.joined(stays.bounds));
      if (gain > most && in_balance(lowered.height, stays.height) &&
          in_balance(1 + std::max(lowered.height, stays.height), nodes_[raised].height)) {
        most = gain;
        best = {child, raised};
      }
    }
  }
  if (most > 0) trade(best.first, best.second);
}

void BoundsTree::trade(NodeId child, NodeId grandchild) {
  std::swap(link_to(child), link_to(grandchild));
  std::swap(nodes_[child].parent, nodes_[grandchild].parent);
  refit(nodes_[child].parent);
}

void BoundsTree::repair_from(NodeId node) {
  for (; node != NodeId::none; node = nodes_[node].parent) {
    rebalance(node);
    refit(node);
  }
}

}  // namespace tickwire::physics
