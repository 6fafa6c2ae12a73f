#include "muricea/compiler/fusion/fuse.h"

#include <algorithm>
#include <map>
#include <utility>

#include "muricea/compiler/fusion/cheap_stencils.h"
#include "muricea/compiler/fusion/epilogue_ends.h"
#include "muricea/compiler/fusion/join_group.h"
#include "muricea/compiler/fusion/neighbours.h"
#include "muricea/compiler/fusion/open_group.h"
#include "muricea/compiler/fusion/recompute.h"
#include "muricea/compiler/fusion/rows.h"
#include "muricea/compiler/fusion/scatter_space.h"
#include "muricea/compiler/fusion/thin_weights.h"
#include "muricea/compiler/fusion/update_families.h"
#include "muricea/core/base/error.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Operand slots that siblings leave free. A group that filled up with results could take in none of
// the nodes that they are computed from.
constexpr int kRoomForOperands = 8;
// The most kernels that each compute a value to save its store.
constexpr std::size_t kMostRepeats = 4;

// In a space this small, recomputing a broadcast value at each point is cheaper than another
// kernel.
constexpr std::int64_t kSmallSpace = 4096;

bool widens(const Node& node) {
  return node.is<op::Cast>() && size_of(node.dtype) >= size_of(node.operand(0).dtype);
}

bool widens_a_float(const Node& node) {
  return node.is<op::Cast>() && !is_exact(node.operand(0).dtype) &&
         size_of(node.dtype) > size_of(node.operand(0).dtype);
}

// Overlapping windows do, and wide padding.
bool outgrows_its_operand(const Node& node) {
  return has_border(node) && node.shape.count() >= 2 * node.operand(0).shape.count();
}

// Whether the node adds a bias to the f32 sums of a large 16-bit matmul, and rounds them. A
// library's matmul can do that much itself. Fusing it with what follows would put the sums in
// memory instead.
bool rounds_a_layer(const Node& node) {
  constexpr std::int64_t kFewestResults = 1 << 20;
  if (!node.is<op::Cast>() || !is_half(node.dtype) || node.shape.count() < kFewestResults)
    return false;
  const Node& sum = through_reshapes(node.operand(0));
  if (!sum.is(Opcode::add)) return false;
  const Node& matmul = through_reshapes(sum.operand(0));
  return matmul.is<op::Matmul>() && matmul.operand(0).dtype == node.dtype &&
         sum.operand(1).is<op::Broadcast>();
}

// Such reductions gain only a launch from sharing a kernel, unless they also share loads. They lose
// more than that, since a thread keeps the state of each reduction for several columns.
bool reduces_large_columns(const Node& reduction) {
  constexpr std::int64_t kFewestTerms = 1 << 22;
  return !reduces_last_axes(reduction) && reduction.operand(0).shape.count() >= kFewestTerms;
}

Shape without_unit_axes(const Shape& shape) {
  Shape space;
  for (const std::int64_t size : shape) {
    if (size != 1) space.push_back(size);
  }
  return space;
}

// The space in which a concatenation's kernel copies parts of this shape. It is finer than that
// shape if the first part merges axes of a transposed value, which can then be read where it lies.
Shape space_for_parts(const Node& part, const IndexMap& place) {
  const Shape plain = without_unit_axes(part.shape);
  const Node& reached = *through_views(plain, {&part, IndexMap::dense(plain)}).node;
  if (!reached.is_view() || &reached != &through_reshapes(part)) return plain;
  const Shape finer = without_unit_axes(reached.shape);
  return compose(finer, IndexMap::dense(finer), part.shape, place) ? finer : plain;
}

class Fuser {
 public:
  /// `may_await` says for which reductions a group may make rows in advance.
  Fuser(std::span<const Expr> roots, bool enabled, const NodeMap<std::size_t>& families,
        NodeTest may_await)
      : order_(topological_order(roots)),
        epilogue_ends_(epilogue_ends(order_)),
        enabled_(enabled),
        families_(families),
        may_await_(std::move(may_await)) {
    for (const Expr& x : order_) note_origins(Node::of(x));
    for (const Expr& root : roots) demands_.need_in_memory(Node::of(root), kAtTheEnd);
  }

  /// Makes the groups. Returns the reductions for which a group has made rows in vain; the groups
  /// are valid only if there are none.
  std::vector<const Node*> run() {
    for (now_ = order_.size(); now_-- > 0;) visit(Node::of(order_[now_]));
    std::vector<const Node*> missing;
    for (const auto& [time, unit] : units_) {
      for (const OpenGroup& open : unit.groups) {
        if (open.awaited != nullptr) missing.push_back(open.awaited);
      }
    }
    return missing;
  }

  std::vector<Unit> units() && {
    std::vector<Unit> units;
    for (auto& [time, unit] : units_) {
      units.push_back({.node = unit.node});
      for (OpenGroup& open : unit.groups) units.back().groups.push_back(std::move(open.group));
    }
    return units;
  }

 private:
  struct OpenUnit {
    const Node* node = nullptr;
    std::vector<OpenGroup> groups;
  };

  void note_origins(const Node& node) {
    Demand& demand = demands_[node];
    demand.reduction = node.is<op::Reduce>() ? &node : nullptr;
    demand.follows_shift = node.is<op::Shift>();
    cheap_stencils_.note(node);
    if (!node.is<op::Elementwise>() && !node.is<op::Cast>() && !node.is<op::Reshape>()) return;
    for (const Expr& x : node.operands) {
      const Demand& operand = demands_[Node::of(x)];
      if (operand.reduction != nullptr) demand.reduction = operand.reduction;
      demand.follows_shift |= operand.follows_shift && !node.is<op::Reshape>();
    }
  }

  // All users of the node have been visited by now, so its demand is complete.
  void visit(const Node& node) {
    Demand& demand = demands_[node];
    if (demand.uses.empty() && demand.in_memory == kNever) return;
    if (node.is_given()) return;
    if (node.shape.count() == 0 && !node.is<op::Probe>()) return;
    // Weights that a group also reads are stored anyway, so they gain nothing from being apart.
    if (!demand.uses.empty()) demand.is_thin_weights = false;

    if (node.is<op::Concat>()) {
      add_concatenation(node);
    } else if (node.is<op::Scatter>()) {
      add_scatter(node);
    } else if (node.is<op::Result>()) {
      demands_.need_in_memory(node.operand(0), now_);
    } else if (rounds_a_layer(node) || epilogue_ends_.contains(node) || demand.is_thin_weights) {
      open_group(node);
    } else if (is_fusable(node) || is_generated(node) || node.is_view()) {
      const bool joined = enabled_ && (join_every_user(node, demand) || join_user(node, demand) ||
                                       join_sibling(node, demand));
      if (!joined) invite_siblings(open_group(node), node);
    } else {
      add_unfused(node);
    }
    demand.uses = {};
  }

  void add_unfused(const Node& node) {
    units_[now_].node = &node;
    for (const Expr& x : node.operands) {
      demands_.need_in_memory(
          node.is<op::Matmul>() ? *matrix_access(Node::of(x)).node : Node::of(x), now_);
    }
    if (const Node* weights = node.is<op::Matmul>() ? thin_weights_of(node) : nullptr)
      demands_[*weights].is_thin_weights = true;
  }

  // A few parts of one shape share a kernel, and with it their loads and their common values.
  void add_concatenation(const Node& node) {
    OpenUnit& unit = units_[now_];
    unit.node = &node;
    unit.groups.reserve(node.operands.size());  // each Use points to its group
    const int axis = node.as<op::Concat>()->axis;
    const auto is_alike = [&](const Expr& part) { return part.shape() == node.operand(0).shape; };
    const bool in_one_kernel = enabled_ && node.operands.size() <= kMostPartsInAKernel &&
                               std::ranges::all_of(node.operands, is_alike);
    IndexMap place = IndexMap::dense(node.shape);
    for (const Expr& part : node.operands) {
      if (!in_one_kernel || unit.groups.empty()) {
        const Shape own = space_for_parts(Node::of(part), place);
        unit.groups.push_back({{own, own.rank()}, now_});
      }
      OpenGroup& open = unit.groups.back();
      const Shape& space = open.group.space;
      const IndexMap all = IndexMap::dense(space);
      open.group.pieces.push_back({demands_.use(Node::of(part), {&open, all, false}),
                                   compose(space, all, part.shape(), place).value()});
      place.offset += part.shape()[axis] * place.strides[axis];
    }
  }

  void add_scatter(const Node& node) {
    const auto [space, kept, operands, result] = scatter_space(node);
    units_[now_].node = &node;
    OpenGroup& open = units_[now_].groups.emplace_back(OpenGroup{{space, kept}, now_});
    Member scatter{.access = {&node, result}};
    for (const Expr& x : node.operands) {
      scatter.operands.push_back(demands_.use(Node::of(x), {&open, operands, false}));
    }
    open.group.scatter = std::move(scatter);
  }

  OpenGroup& open_group(const Node& node) {
    const Demand& demand = demands_[node];
    const Shape space =
        demand.is_thin_weights ? space_for_weights(node) : without_unit_axes(node.shape);
    const std::size_t family = family_of(node);
    // An update in place runs after all other work, so that may store its operands at any time.
    const bool is_last = family != 0 && demand.uses.empty() && demand.in_memory == kAtTheEnd;
    const Time time = is_last ? order_.size() + now_ : now_;
    OpenGroup& open = units_[time].groups.emplace_back(OpenGroup{{space, space.rank()}, time});
    open.family = family;
    if (!join_group(demands_, node, {&open, IndexMap::dense(space), false}, true)) {
      throw InternalError("a node does not fit a group of its own");
    }
    return open;
  }

  // A stencil reads its neighbours, and so is never written in place.
  std::size_t family_of(const Node& node) {
    const std::size_t* family = families_.find(node);
    return family != nullptr && !demands_[node].follows_shift ? *family : 0;
  }

  // Siblings have the same family and the same space.
  using Kin = std::pair<std::size_t, std::vector<std::int64_t>>;
  Kin kin_of(const Node& node) {
    const Shape space = without_unit_axes(node.shape);
    return {family_of(node), {space.begin(), space.end()}};
  }

  void invite_siblings(OpenGroup& open, const Node& node) { latest_by_kin_[kin_of(node)] = &open; }

  // Reading the operand of a shift, of windows or of a widening cast costs no more than reading its
  // result. Such a node is therefore recomputed in every group that uses it, rather than stored.
  bool join_every_user(const Node& node, Demand& demand) {
    if (demand.in_memory != kNever) return false;
    const bool is_cheap = cheap_stencils_.repeats(node, demand.uses.size()) ||
                          node.is<op::Shift>() || outgrows_its_operand(node) ||
                          widens_a_float(node) ||
                          (widens(node) && through_reshapes(node.operand(0)).is_given());
    if (!is_cheap && !is_worth_repeating(node, demand)) return false;
    std::erase_if(demand.uses,
                  [&](const Use& use) { return join_instead_of_loading(node, use, false); });
    return demand.uses.empty();
  }

  // Slices of a node that one kernel reads are computed there, since that repeats no work.
  bool is_worth_repeating(const Node& node, const Demand& demand) {
    if (!is_pointwise(node) || demand.follows_shift) return false;
    double points = 0;
    for (const Use& use : demand.uses) points += static_cast<double>(use.by->group.space.count());
    const double times = points / static_cast<double>(node.shape.count());
    const auto is_elsewhere = [&](const Use& use) { return use.by != demand.uses[0].by; };
    if (times <= 1 && demand.reduction == nullptr &&
        std::ranges::none_of(demand.uses, is_elsewhere))
      return demand.uses.size() > 1 && demand.uses.size() <= kMostPartsInAKernel;
    return recomputation_.beats_storing(node, times) || is_cheaper_than_loading(node, demand);
  }

  bool is_cheaper_than_loading(const Node& node, const Demand& demand) {
    const std::vector<Use>& uses = demand.uses;
    const auto is_plain = [](const Use& use) { return !use.broadcast && use.by->shifted.none(); };
    if (uses.size() < 2 || uses.size() > kMostRepeats || !std::ranges::all_of(uses, is_plain))
      return false;
    const OpenGroup* first = earliest(uses).by;
    return beats_loading(node, static_cast<int>(uses.size()), [&](const Node& value) {
      const Demand& other = demands_[value];
      const auto is_later = [first](const Use& use) { return use.by != first; };
      const auto is_new = [&](const Use& use) {
        return is_later(use) && std::ranges::count(other.uses, use.by, &Use::by) == 0;
      };
      // A matmul may hand its result straight to an epilogue.
      const bool may_stay_unstored = is_fusable(value) || value.is<op::Matmul>();
      return Availability{may_stay_unstored && other.in_memory == kNever &&
                              std::ranges::none_of(other.uses, is_later),
                          static_cast<int>(std::ranges::count_if(uses, is_new))};
    });
  }

  static const Use& earliest(const std::vector<Use>& uses) {
    return *std::ranges::min_element(uses, {}, [](const Use& use) { return use.by->time; });
  }

  bool join_instead_of_loading(const Node& node, const Use& use, bool stored) {
    use.by->cost -= operand_cost(use.map);
    const bool joined = join_group(demands_, node, use, stored);
    if (!joined) use.by->cost += operand_cost(use.map);
    return joined;
  }

  bool join_user(const Node& node, const Demand& demand) {
    if (demand.uses.empty() || !is_fusable(node)) return false;
    const Use& first = earliest(demand.uses);
    const auto at_the_same_time = [&](const Use& use) { return use.by->time == first.by->time; };
    if (demand.in_memory <= first.by->time ||
        std::ranges::count_if(demand.uses, at_the_same_time) > 1) {
      return false;
    }
    const bool stored = demand.in_memory != kNever || demand.uses.size() > 1;
    if (stored && !can_store(first.by->group, node, first.map))
      return join_as_row_value(node, demand, first);
    if (demand.follows_shift && !keeps_axes(first.by->group.space, first.map, node)) return false;
    return is_worth_computing(node, demand, first) && join_instead_of_loading(node, first, stored);
  }

  // A value such as a layer norm's scale has one element for each row, but its group has no rows
  // until the reduction beneath it joins. To store the value, the group makes them in advance.
  bool join_as_row_value(const Node& node, const Demand& demand, const Use& use) {
    OpenGroup& open = *use.by;
    Group& group = open.group;
    if (demand.reduction == nullptr || !may_await_(*demand.reduction) || !use.broadcast ||
        group.kept < group.space.rank() || !group.pieces.empty() || group.scatter ||
        open.shifted.any()) {
      return false;
    }
    const std::optional<Rows> rows = rows_for(group, *demand.reduction, use.map, true);
    if (!rows || rows->space != group.space || rows->kept == group.kept) return false;
    const bool needed_rows = std::exchange(open.needs_rows, true);
    const int kept = std::exchange(group.kept, rows->kept);
    open.awaited = demand.reduction;
    if (join_instead_of_loading(node, use, true)) return true;
    open.needs_rows = needed_rows;
    open.awaited = nullptr;
    group.kept = kept;
    return false;
  }

  // Results of the same shape share a kernel, and with it their loads and their common values.
  bool join_sibling(const Node& node, const Demand& demand) {
    const Shape space = without_unit_axes(node.shape);
    const auto found = latest_by_kin_.find(kin_of(node));
    if (found == latest_by_kin_.end()) return false;
    OpenGroup& sibling = *found->second;
    if (sibling.cost > kOperandCost * (kMostOperands - kRoomForOperands)) return false;
    if (sibling.family == 0 && demand.reduction != nullptr &&
        reduces_large_columns(*demand.reduction) && !shares_terms(sibling, *demand.reduction))
      return false;
    const auto too_early = [&](const Use& use) { return use.by->time <= sibling.time; };
    return demand.in_memory > sibling.time && std::ranges::none_of(demand.uses, too_early) &&
           join_group(demands_, node, {&sibling, IndexMap::dense(space), false}, true);
  }

  // Whether the group reads a value from which the reduction's terms follow element by element.
  bool shares_terms(const OpenGroup& open, const Node& reduction) {
    const std::int64_t terms = reduction.operand(0).shape.count();
    std::vector<const Node*> found = {&reduction.operand(0)};
    for (std::size_t i = 0; i < std::min(found.size(), kMostMembers); ++i) {
      const Node& node = *found[i];
      if (std::ranges::count(demands_[node].uses, &open, &Use::by) > 0) return true;
      if (!is_pointwise(node) && !node.is_view()) continue;
      for (const Expr& x : node.operands) {
        if (x.shape().count() >= terms) found.push_back(&Node::of(x));
      }
    }
    return false;
  }

  static bool can_store(const Group& group, const Node& node, const IndexMap& map) {
    const auto axes = leading_axes(group.space, map);
    return group.pieces.empty() && !group.scatter &&
           (axes == group.space.rank() || axes == group.kept) &&
           visits_each_once(group.space, map, node.shape.count());
  }

  // Beneath a broadcast, a node is recomputed at every point, unless it has just one value for each
  // row.
  static bool is_worth_computing(const Node& node, const Demand& demand, const Use& use) {
    const Shape& space = use.by->group.space;
    // A narrowing cast is better done in a kernel of its own, so that less data waits in memory.
    if (!use.broadcast || widens(node) || has_border(node)) return true;
    // A gather that stays the same along the last axis loads once for many points.
    if (node.is<op::Gather>() && !use.map.varies(std::max(space.rank() - 1, 0))) return true;
    if (demand.reduction != nullptr && leading_axes(space, use.map)) return true;
    const bool reduces = use.by->group.kept < space.rank() && !use.by->group.scatter;
    if (reduces && use.by->shifted.none() && !use.map.varies(use.by->group.kept)) return true;
    return space.count() <= kSmallSpace;
  }

  std::vector<Expr> order_;
  NodeSet epilogue_ends_;
  Recomputation recomputation_;
  CheapStencils cheap_stencils_;
  bool enabled_;
  const NodeMap<std::size_t>& families_;
  NodeTest may_await_;
  Time now_ = 0;
  Demands demands_;
  std::map<Time, OpenUnit> units_;
  std::map<Kin, OpenGroup*> latest_by_kin_;
};

}  // namespace

std::vector<Unit> fuse(std::span<const Expr> roots, bool enabled, std::span<const Expr> in_place) {
  const NodeMap<std::size_t> families = update_families(roots, in_place);
  // Whether a reduction joins the group that awaits it shows only later. Those that did not are
  // not awaited in the next attempt, and in the last none is.
  constexpr int kLastAttempt = 2;
  NodeSet missed;
  for (int attempt = 0;; ++attempt) {
    Fuser fuser(roots, enabled, families, [&](const Node& reduction) {
      return attempt < kLastAttempt && !missed.contains(reduction);
    });
    const std::vector<const Node*> missing = fuser.run();
    if (missing.empty()) return std::move(fuser).units();
    for (const Node* reduction : missing) missed.insert(*reduction);
  }
}

}  // namespace muricea
