#include "muricea/compiler/planning/extend_epilogue.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace muricea {
namespace {

// Returns how many of the epilogue's points each of `points` stands for, or 0 if they do not fit.
int parts_of(const MatmulStage& stage, std::int64_t points) {
  const std::int64_t results = stage.epilogue.space.count();
  if (points == results) return 1;
  if (stage.sections > 1 || !stage.matmul.batch.empty() || points == 0 || results % points != 0)
    return 0;
  const std::int64_t parts = results / points;
  return parts <= kMostSections && stage.matmul.n % parts == 0 ? static_cast<int>(parts) : 0;
}

// Writes the steps and stores of several kernels into one, over a space that suits them all.
class EpilogueJoiner {
 public:
  /// Gives the step that stands in for one of a kernel's, if there is one.
  using StandIn = std::function<std::optional<int>(int number, const Step& step)>;

  explicit EpilogueJoiner(const Shape& space) : joined_{.space = space, .kept = space.rank()} {}

  /// `view` maps the joined space to row-major positions in the kernel's. Returns the numbers that
  /// its steps have been given.
  std::vector<int> add(const Fused& kernel, const IndexMap& view, const StandIn& stand_in) {
    std::vector<int> numbers;
    numbers.reserve(kernel.steps.size());
    for (Step step : kernel.steps) {
      for (int& argument : step.arguments) argument = numbers[argument];
      step.map = seen_through(view, kernel.space, step.map);
      const std::optional<int> other = stand_in(static_cast<int>(numbers.size()), step);
      numbers.push_back(other ? *other : joined_.add(std::move(step)));
    }
    for (const Store& store : kernel.stores) {
      joined_.stores.push_back(
          {numbers[store.step], store.output, seen_through(view, kernel.space, store.map)});
    }
    return numbers;
  }

  IndexMap seen_through(const IndexMap& view, const Shape& shape, const IndexMap& map) {
    const std::optional<IndexMap> composed = compose(joined_.space, view, shape, map);
    require(composed.has_value());
    return composed.value_or(IndexMap{});
  }

  int add(Step step) { return joined_.add(std::move(step)); }
  void require(bool condition) { fits_ = fits_ && condition; }
  std::optional<Fused> finish() && {
    return fits_ ? std::optional(std::move(joined_)) : std::nullopt;
  }

 private:
  Fused joined_;
  bool fits_ = true;
};

std::optional<Fused> joined_over(const Shape& space, const MatmulStage& stage, int parts,
                                 const Fused& next, std::span<const EpilogueRead> reads) {
  const Fused& earlier = stage.epilogue;
  const std::int64_t width = stage.matmul.n / parts;
  const IndexMap all = IndexMap::dense(space);
  EpilogueJoiner joiner(space);
  std::vector<IndexMap> views(parts, all);
  std::vector<std::vector<int>> copies(parts);
  for (int part = 0; part < parts; ++part) {
    if (parts > 1) {
      views[part] =
          joiner.seen_through(all, {stage.matmul.m, width}, {part * width, {stage.matmul.n, 1}});
    }
    copies[part] =
        joiner.add(earlier, views[part], [&](int, const Step& step) -> std::optional<int> {
          if (parts == 1 || !step.is<step::Result>()) return std::nullopt;
          return joiner.add({step::Result{part}, step.dtype});
        });
  }
  joiner.add(next, all, [&](int number, const Step& step) -> std::optional<int> {
    const auto read = std::ranges::find(reads, number, &EpilogueRead::step);
    if (read == reads.end()) return std::nullopt;
    const auto store = std::ranges::find(earlier.stores, read->output, &Store::output);
    const auto view = std::ranges::find(views, step.map);
    const bool is_own_point =
        step.is<step::Load>() && view != views.end() && is_row_major(store->map, earlier.space);
    joiner.require(is_own_point);
    return is_own_point ? copies[view - views.begin()][store->step] : 0;
  });
  return std::move(joiner).finish();
}

}  // namespace

bool extend_epilogue(MatmulStage& stage, const Fused& next, std::span<const EpilogueRead> reads) {
  const int parts = parts_of(stage, next.space.count());
  if (parts == 0 || reads.empty() || next.reduces() || next.shifts() || next.scatter() != nullptr)
    return false;
  // Each kernel's space has only the axes that its own maps need, so one of the two is the finer.
  std::optional<Fused> joined = joined_over(next.space, stage, parts, next, reads);
  if (!joined && parts == 1) joined = joined_over(stage.epilogue.space, stage, parts, next, reads);
  if (!joined) return false;
  stage.epilogue = std::move(*joined);
  stage.sections *= parts;
  return true;
}

}  // namespace muricea
