// The kinds of node that a fused kernel can compute.
#pragma once

#include "muricea/graph/node.h"

namespace muricea {

/// The most parts of a concatenation, or slices of one node, that one kernel computes.
inline constexpr int kMostPartsInAKernel = 16;

/// Whether its value needs neither operands nor memory.
inline bool is_generated(const Node& node) {
  return node.is<op::Literal>() || node.is<op::Range>();
}

/// Whether each of its elements is computed from the same element of its operands.
inline bool is_pointwise(const Node& node) {
  return node.is<op::Elementwise>() || node.is<op::Cast>();
}

inline bool has_border(const Node& node) {
  return node.is<op::Shift>() || (node.is<op::Window>() && !node.is_view());
}

inline bool is_fusable(const Node& node) {
  return is_pointwise(node) || node.is<op::Gather>() || node.is<op::Reduce>() ||
         node.is<op::Philox>() || node.is<op::Bin>() || has_border(node);
}

}  // namespace muricea
