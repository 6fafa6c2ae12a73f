#include "muricea/vm/ir/unroll.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "muricea/vm/ir/schedule.h"

namespace muricea {
namespace {

class KernelUnroller {
 public:
  KernelUnroller(const Fused& fused, int rank)
      : fused_(fused),
        rank_(rank),
        inner_(sub_shape(fused.space, rank, fused.space.rank())),
        result_{
            .space = sub_shape(fused.space, 0, rank), .kept = rank, .may_alias = fused.may_alias} {}

  Fused run() && {
    copies_.reserve(fused_.steps.size());
    for (const Step& step : fused_.steps)
      copies_.push_back(step.is<step::Reduce>() ? reduction_copies(step) : pointwise_copies(step));
    for (const Store& store : fused_.stores) {
      std::set<std::int64_t> written;
      for (std::int64_t point = 0; point < inner_.count(); ++point) {
        const IndexMap map = at(store.map, point);
        if (written.insert(map.offset).second)
          result_.stores.push_back({copies_[store.step][point], store.output, map});
      }
    }
    return simplified(std::move(result_));
  }

 private:
  // The map over the remaining axes, at one point of the unrolled ones.
  IndexMap at(IndexMap map, std::int64_t point) const {
    IndexMap inner{.offset = map.offset};
    for (int axis = 0; axis < inner_.rank(); ++axis)
      inner.strides[axis] = std::exchange(map.strides[rank_ + axis], 0);
    map.offset = index_at(inner_, inner, point);
    return map;
  }

  std::vector<int> pointwise_copies(const Step& step) {
    std::map<std::pair<std::int64_t, std::vector<int>>, int> known;
    std::vector<int> copies(inner_.count());
    for (std::int64_t point = 0; point < inner_.count(); ++point) {
      Step copy = step;
      copy.map = at(step.map, point);
      for (int& argument : copy.arguments) argument = copies_[argument][point];
      const auto [found, is_new] = known.try_emplace({copy.map.offset, copy.arguments});
      if (is_new) found->second = result_.add(std::move(copy));
      copies[point] = found->second;
    }
    return copies;
  }

  std::vector<int> reduction_copies(const Step& step) {
    const Opcode opcode = *combining_opcode(step.as<step::Reduce>()->reducer, step.dtype);
    const auto combine = [&](int a, int b) { return result_.apply(opcode, {a, b}); };
    std::vector<int> copies = copies_[step.arguments[0]];
    for (auto row = copies.begin(); row != copies.end(); row += fused_.row_length()) {
      std::vector<int> terms(row, row + fused_.row_length());
      for (int& term : terms) term = is_half(step.dtype) ? cast_step(result_, term, f32) : term;
      std::fill_n(row, terms.size(),
                  cast_step(result_, combined_in_pairs(terms, combine), step.dtype));
    }
    return copies;
  }

  const Fused& fused_;
  int rank_;
  Shape inner_;
  Fused result_;
  /// For each step and each unrolled point, the number of the step that computes it there.
  std::vector<std::vector<int>> copies_;
};

}  // namespace

int cast_step(Fused& fused, int step, DType dtype) {
  return fused.steps[step].dtype == dtype ? step : fused.add({step::Cast{}, dtype, {step}});
}

std::optional<Opcode> combining_opcode(Reducer reducer, DType dtype) {
  switch (reducer) {
    case Reducer::sum: return Opcode::add;
    case Reducer::max: return dtype == boolean ? Opcode::logical_or : Opcode::maximum;
    case Reducer::min: return dtype == boolean ? Opcode::logical_and : Opcode::minimum;
    default: return std::nullopt;
  }
}

int rank_without_short_axes(const Shape& space) {
  int rank = space.rank();
  while (rank > 1 && sub_shape(space, rank - 1, space.rank()).count() <= kMostUnrolledPoints)
    --rank;
  return rank;
}

std::optional<Fused> unrolled(const Fused& fused, int rank) {
  const auto is_kept_whole = [](const Step& step) {
    const auto* reduce = step.as<step::Reduce>();
    // Neighbouring points of a gathered row are quicker to read side by side.
    return step.is<step::Result>() || step.is<step::Gather>() ||
           (reduce != nullptr && !combining_opcode(reduce->reducer, step.dtype));
  };
  if (rank > fused.kept || fused.stores.empty() || fused.shifts() ||
      std::ranges::any_of(fused.steps, is_kept_whole)) {
    return std::nullopt;
  }
  return KernelUnroller(fused, rank).run();
}

Fused with_rows_unrolled(const Fused& fused, int factor) {
  const int axis = fused.kept;
  const std::int64_t length = fused.space[axis] / factor;
  const auto terms = static_cast<int>(factor + fused.space[axis] % factor);
  const std::vector<bool> per_element = per_element_steps(fused);
  Fused result{fused.space, fused.kept};
  result.space[axis] = length;

  // For each step, its copy for each term. Those after the first `factor` are left over.
  std::vector<std::vector<int>> copies(fused.steps.size());
  const auto add_copy = [&](Step step, int term) {
    for (int& argument : step.arguments) argument = copies[argument][term];
    const std::int64_t first = term < factor ? term * length : factor * length + (term - factor);
    step.map.offset += first * step.map.strides[axis];
    if (term >= factor) step.map.strides[axis] = 0;
    return result.add(std::move(step));
  };
  const auto add_reduction = [&](Step step) {
    const Opcode opcode = *combining_opcode(step.as<step::Reduce>()->reducer, step.dtype);
    const auto combine = [&](int a, int b) { return result.apply(opcode, {a, b}); };
    const std::vector<int>& all = copies[step.arguments[0]];
    step.arguments = {combined_in_pairs<int>({all.begin(), all.begin() + factor}, combine)};
    std::vector<int> rest(all.begin() + factor, all.end());
    rest.push_back(result.add(std::move(step)));
    return combined_in_pairs(std::move(rest), combine);
  };
  for (std::size_t i = 0; i < fused.steps.size(); ++i) {
    const Step& step = fused.steps[i];
    copies[i].assign(terms, step.is<step::Reduce>() ? add_reduction(step) : add_copy(step, 0));
    for (int term = 1; term < terms && per_element[i]; ++term)
      copies[i][term] = add_copy(step, term);
  }
  result.stores = fused.stores;
  for (Store& store : result.stores) store.step = copies[store.step][0];
  return result;
}

Fused with_kept_axis_unrolled(const Fused& fused, int axis, int factor) {
  const std::int64_t size = fused.space[axis];
  const auto length = ceil_divide<std::int64_t>(size, factor);
  const std::vector<bool> varies = steps_that_vary(fused, axis);
  Fused result{fused.space, fused.kept};
  result.space[axis] = length;

  std::vector<int> latest(fused.steps.size());
  for (std::int64_t start = 0; start < size; start += length) {
    const auto move = [&](IndexMap& map) {
      map.offset += std::min(start, size - length) * map.strides[axis];
    };
    for (std::size_t i = 0; i < fused.steps.size(); ++i) {
      if (start > 0 && !varies[i]) continue;
      Step step = fused.steps[i];
      for (int& argument : step.arguments) argument = latest[argument];
      move(step.map);
      latest[i] = result.add(std::move(step));
    }
    for (Store store : fused.stores) {
      store.step = latest[store.step];
      move(store.map);
      result.stores.push_back(store);
    }
  }
  return result;
}

}  // namespace muricea
