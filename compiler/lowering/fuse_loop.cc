#include "muricea/compiler/lowering/fuse_loop.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/point_group.h"
#include "muricea/compiler/lowering/kernel_writer.h"
#include "muricea/compiler/passes/unroll_short_axes.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// The most values that a point may have in one array, and in all of its stores. More would not stay
// in a GPU's registers.
constexpr std::int64_t kMostComponents = 16;
constexpr std::size_t kMostStores = 64;
// This keeps a GPU kernel's parameters within their limit.
constexpr std::size_t kMostLoads = 128;

bool could_be_pointwise(std::span<const Expr> results) {
  return std::ranges::all_of(topological_order(results), [](const Expr& x) {
    const Node& node = Node::of(x);
    return node.is<op::Reduce>() || node.is<op::Matmul>()
               ? has_few_terms(node)
               : node.is_input() || node.is_view() || is_generated(node) || is_fusable(node) ||
                     node.is<op::Concat>();
  });
}

// The spaces to try: runs of the largest result's axes that leave few components, longest first.
std::vector<Shape> candidate_spaces(std::span<const Expr> results) {
  Shape axes;
  const auto size_of = [](const Expr& x) { return x.shape().count(); };
  for (const std::int64_t size : std::ranges::max_element(results, {}, size_of)->shape()) {
    if (size != 1) axes.push_back(size);
  }
  if (axes.count() == 0) return {};
  std::vector<Shape> spaces = {Shape()};
  for (int first = 0; first < axes.rank(); ++first) {
    for (int last = axes.rank(); last > first; --last)
      spaces.push_back(sub_shape(axes, first, last));
  }
  std::erase_if(spaces,
                [&](const Shape& each) { return axes.count() / each.count() > kMostComponents; });
  std::ranges::stable_sort(spaces, std::greater(), &Shape::count);
  return spaces;
}

// A map for each value that a point has in an array. The array is [outer, the points, inner], or is
// small and shared by all points. Returns no maps if it is neither.
std::vector<IndexMap> components_of(const Shape& shape, const Shape& space) {
  const std::int64_t points = space.count();
  std::vector<IndexMap> maps;
  for (int last = shape.rank(); last >= 0 && maps.empty(); --last) {
    int first = last;
    while (first > 0 && sub_shape(shape, first, last).count() < points) --first;
    if (sub_shape(shape, first, last).count() != points || shape.count() > kMostComponents * points)
      continue;
    const std::int64_t inner = sub_shape(shape, last, shape.rank()).count();
    IndexMap map = IndexMap::dense(space);
    for (std::int64_t& stride : map.strides) stride *= inner;
    for (std::int64_t i = 0; i < shape.count() / points; ++i) {
      map.offset = i / inner * points * inner + i % inner;
      maps.push_back(map);
    }
  }
  if (!maps.empty() || shape.count() > kMostComponents) return maps;
  for (std::int64_t i = 0; i < shape.count(); ++i) maps.push_back({.offset = i});
  return maps;
}

// Writes the kernel that computes all results over this space. Its inputs are numbered as the
// parameters are.
std::optional<Fused> step_over(const Shape& space, std::span<const Expr> parameters,
                               std::span<const Expr> results, std::vector<IndexCheck>& checks) {
  std::vector<Access> stored;
  std::vector<int> outputs;
  for (int i = 0; i < std::ssize(results); ++i) {
    const std::vector<IndexMap> maps = components_of(results[i].shape(), space);
    if (maps.empty() && results[i].shape().count() > 0) return std::nullopt;
    for (const IndexMap& map : maps) stored.push_back({&Node::of(results[i]), map});
    outputs.resize(stored.size(), i);
  }
  if (stored.size() > kMostStores) return std::nullopt;
  const std::optional<PointGroup> points = point_group(space, stored);
  if (!points) return std::nullopt;

  Values values(parameters);
  values.program.index_checks = std::move(checks);
  Instruction instruction;
  Fused fused = std::move(write_kernels({&points->group, 1}, values, instruction)[0]);
  checks = std::move(values.program.index_checks);
  for (Step& step : fused.steps) {
    if (int* input = step.input()) *input = static_cast<int>(instruction.inputs[*input]);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) fused.stores[i].output = outputs[i];
  return fused;
}

// Pairs each store of a state with the load of the same element, which is added if the step has
// none. Returns false if a state is read in any other way.
bool find_carried(FusedLoop& fused, const Loop& loop) {
  Fused& kernel = fused.step;
  for (int i = 0; i < std::ssize(kernel.stores); ++i) {
    const Store& store = kernel.stores[i];
    if (std::cmp_greater_equal(store.output, loop.states)) continue;
    const auto load = std::ranges::find_if(kernel.steps, [&store](const Step& step) {
      return step.is<step::Load>() && *step.input() == store.output && step.map == store.map;
    });
    fused.carried.push_back(
        {load != kernel.steps.end()
             ? static_cast<int>(load - kernel.steps.begin())
             : kernel.load(store.output, kernel.steps[store.step].dtype, store.map),
         i});
  }
  std::size_t loads = 0;
  std::size_t of_states = 0;
  for (const Step& step : kernel.steps) {
    const int* input = step.input();
    if (input == nullptr) continue;
    ++loads;
    of_states += std::cmp_less(*input, loop.states) ? 1 : 0;
  }
  return of_states == fused.carried.size() && loads <= kMostLoads;
}

// An index is checked only if a step is taken, and a branch does nothing else before it is taken.
std::vector<bool> repeated_steps(const Fused& kernel, const Loop& loop) {
  std::vector<bool> repeats;
  repeats.reserve(kernel.steps.size());
  for (const Step& step : kernel.steps) {
    const int* input = step.input();
    repeats.push_back(
        (input != nullptr && std::cmp_less(*input, loop.states + loop.slices)) ||
        step.is<step::Gather>() || step.is<step::Position>() || loop.is_branch() ||
        std::ranges::any_of(step.arguments, [&](int i) -> bool { return repeats[i]; }));
  }
  return repeats;
}

}  // namespace

std::optional<FusedLoop> fuse_loop(const Loop& loop, std::span<const Expr> parameters,
                                   std::span<const Expr> results, std::vector<IndexCheck>& checks) {
  if (!could_be_pointwise(results)) return std::nullopt;
  const Exprs unrolled = unroll_few_terms(results);
  for (const Shape& space : candidate_spaces(unrolled)) {
    const std::size_t earlier_checks = checks.size();
    std::optional<Fused> step = step_over(space, parameters, unrolled, checks);
    if (!step) continue;
    if (FusedLoop fused{std::move(*step)}; find_carried(fused, loop)) {
      fused.repeats = repeated_steps(fused.step, loop);
      return fused;
    }
    checks.resize(earlier_checks);
  }
  return std::nullopt;
}

}  // namespace muricea
