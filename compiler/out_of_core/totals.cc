#include "muricea/compiler/out_of_core/totals.h"

#include <utility>

#include "muricea/compiler/out_of_core/restrict_to_tile.h"

namespace muricea::out_of_core {
namespace {

// An instruction that is one fused kernel, under construction.
struct Draft {
  Instruction instruction;
  Fused fused;

  int load(ValueId value, DType dtype, const IndexMap& map) {
    return fused.load(instruction.input_number(value), dtype, map);
  }
  void store(int step, ValueId value, const IndexMap& map) {
    fused.stores.push_back({step, static_cast<int>(instruction.outputs.size()), map});
    instruction.outputs.push_back(value);
  }
  Instruction finish() && {
    instruction.operation = std::move(fused);
    return std::move(instruction);
  }
};

Draft combining(const Shape& rows) {
  return {{Fused{}, {}, {}, "combining tiles"}, {rows, rows.rank()}};
}

// The totals have the given type, and the last tile converts them to `result_dtype`.
std::vector<Instruction> with_plain_sum(Instruction part, const TensorType& type,
                                        DType result_dtype, const Totalling& totalling) {
  const ValueId total = totalling.new_total(type);
  const ValueId partial = totalling.span.first ? total : totalling.new_partial(type);
  const ValueId result = std::exchange(part.outputs[0], partial);
  if (totalling.span.first) return {std::move(part)};

  const IndexMap all = IndexMap::dense(type.shape);
  Draft sum = combining(type.shape);
  int both = sum.fused.apply(
      Opcode::add, {sum.load(total, type.dtype, all), sum.load(partial, type.dtype, all)});
  if (totalling.span.last && result_dtype != type.dtype)
    both = sum.fused.add({step::Cast{}, result_dtype, {both}});
  sum.store(both, totalling.span.last ? result : total, all);
  return {std::move(part), std::move(sum).finish()};
}

// A scatter's sum is far more exact than f32 until it is stored. Each tile therefore stores it as
// f64, and only the total is rounded.
Instruction scattering_in_f64(Instruction part) {
  auto& fused = std::get<Fused>(part.operation);
  Step scatter = std::move(fused.steps.back());
  fused.steps.pop_back();
  scatter.dtype = f64;
  if (scatter.arguments.size() > 1)
    scatter.arguments[1] = fused.add({step::Cast{}, f64, {scatter.arguments[1]}});
  fused.add(std::move(scatter));
  return part;
}

class RowTotals {
 public:
  RowTotals(const Instruction& part, const Totalling& totalling)
      : totalling_(totalling),
        whole_(std::get<Fused>(part.operation)),
        rows_(sub_shape(whole_.space, 0, whole_.kept)),
        by_row_(IndexMap::dense(rows_)),
        partial_{part, whole_},
        combine_(combining(rows_)),
        finish_{part, whole_} {
    std::erase_if(partial_.fused.stores,
                  [this](const Store& store) { return !whole_.varies_along_row(store.map); });
    std::erase_if(finish_.fused.stores,
                  [this](const Store& store) { return whole_.varies_along_row(store.map); });
    finish_.instruction.label = "finishing totals";
    finish_.fused = {rows_, rows_.rank(), {}, std::move(finish_.fused.stores)};
  }

  std::vector<Instruction> operator()() && {
    std::vector<int> renumbered;
    for (Step step : whole_.steps) {
      if (const auto* reduce = step.as<step::Reduce>()) {
        renumbered.push_back(add_reduction(reduce->reducer, step.arguments[0]));
        continue;
      }
      for (int& argument : step.arguments) argument = renumbered[argument];
      renumbered.push_back(finish_.fused.add(std::move(step)));
    }
    for (Store& store : finish_.fused.stores) store.step = renumbered[store.step];

    std::vector<Instruction> all = {std::move(partial_).finish()};
    if (!totalling_.span.first) all.push_back(std::move(combine_).finish());
    if (totalling_.span.last) all.push_back(std::move(finish_).finish());
    return all;
  }

 private:
  // A running total with one number for each row. `so_far` and `partial` are the steps of the
  // combining kernel that load the total and this tile's contribution.
  struct Running {
    ValueId total;
    DType dtype;
    int so_far;
    int partial;
  };

  // The first tile writes its partial result straight into the total.
  Running run(int step) {
    const TensorType type = {partial_.fused.steps[step].dtype, rows_};
    const ValueId total = totalling_.new_total(type);
    const ValueId partial = totalling_.span.first ? total : totalling_.new_partial(type);
    partial_.store(step, partial, by_row_);
    return {total, type.dtype, combine_.load(total, type.dtype, by_row_),
            combine_.load(partial, type.dtype, by_row_)};
  }

  // Stores the combined value, and returns the step of the finishing kernel that loads the total.
  int settle(const Running& running, int combined) {
    combine_.store(combined, running.total, by_row_);
    return finish_.load(running.total, running.dtype, by_row_);
  }

  // A kernel cannot reduce rows of a single point, so those pass their value through.
  int reduced(Reducer reducer, int argument) {
    Fused& fused = partial_.fused;
    if (fused.row_length() == 1) return gives_index(reducer) ? fused.constant(Scalar(0)) : argument;
    return fused.add({step::Reduce{reducer},
                      gives_index(reducer) ? i64 : fused.steps[argument].dtype,
                      {argument}});
  }

  int add_reduction(Reducer reducer, int argument) {
    if (gives_index(reducer)) return add_position(reducer, argument);
    const Running running = run(reduced(reducer, argument));
    if (reducer == Reducer::sum && !is_exact(running.dtype)) return add_compensated(running);
    constexpr std::array kCombiners = {Opcode::add, Opcode::multiply, Opcode::maximum,
                                       Opcode::minimum};
    return settle(running, combine_.fused.apply(kCombiners.at(static_cast<std::size_t>(reducer)),
                                                {running.so_far, running.partial}));
  }

  // Compensated summation: each addition's rounding error is summed too, so the number of tiles
  // costs no accuracy.
  int add_compensated(const Running& sum) {
    using enum Opcode;
    const Running lost = run(partial_.fused.constant(Scalar(0).cast(sum.dtype)));
    Fused& c = combine_.fused;
    const int next = c.apply(add, {sum.so_far, sum.partial});
    const int taken = c.apply(subtract, {next, sum.so_far});
    const int rounded_away =
        c.apply(add, {c.apply(subtract, {sum.so_far, c.apply(subtract, {next, taken})}),
                      c.apply(subtract, {sum.partial, taken})});
    const int total = settle(sum, next);
    const int correction = settle(lost, c.apply(add, {lost.so_far, rounded_away}));
    Fused& f = finish_.fused;
    return f.apply(where,
                   {f.apply(isfinite, {correction}), f.apply(add, {total, correction}), total});
  }

  // For argmax and argmin. A later tile wins only with a strictly better value, or with the first
  // NaN.
  int add_position(Reducer reducer, int argument) {
    using enum Opcode;
    const bool largest = reducer == Reducer::argmax;
    const Running best = run(reduced(largest ? Reducer::max : Reducer::min, argument));
    const Running position = run(reduced(reducer, argument));
    Fused& c = combine_.fused;
    int wins = c.apply(largest ? greater : less, {best.partial, best.so_far});
    if (!is_exact(best.dtype)) {
      const int first_nan = c.apply(
          logical_and,
          {c.apply(isnan, {best.partial}), c.apply(logical_not, {c.apply(isnan, {best.so_far})})});
      wins = c.apply(logical_or, {wins, first_nan});
    }
    const int origin = add_origin(c, combine_.instruction.input_number(totalling_.origins),
                                  totalling_.cut, totalling_.row_stride);
    settle(best, c.apply(where, {wins, best.partial, best.so_far}));
    return settle(position, c.apply(where, {wins, c.apply(add, {position.partial, origin}),
                                            position.so_far}));
  }

  const Totalling& totalling_;
  const Fused& whole_;
  Shape rows_;
  IndexMap by_row_;
  Draft partial_;
  Draft combine_;
  Draft finish_;
};

// A scatter writes its whole output for each tile. Each element of that is then a row of one point,
// and is totalled like any other row.
std::vector<Instruction> with_scattered_totals(Instruction part, const TensorType& type,
                                               const Totalling& totalling) {
  const Reducer reducer = std::get<Fused>(part.operation).scatter()->reducer;
  const ValueId partial = totalling.new_partial(type);
  const ValueId result = std::exchange(part.outputs[0], partial);

  const IndexMap all = IndexMap::from({1});
  Draft rows = {{Fused{}, {}, {}, "combining tiles"}, {{type.shape.count(), 1}, 1}};
  rows.store(
      rows.fused.add({step::Reduce{reducer}, type.dtype, {rows.load(partial, type.dtype, all)}}),
      result, all);
  const Instruction reduction = std::move(rows).finish();
  std::vector<Instruction> instructions = RowTotals(reduction, totalling)();
  instructions.insert(instructions.begin(), std::move(part));
  return instructions;
}

}  // namespace

std::vector<Instruction> with_totals(Instruction part, const TensorType& result,
                                     const Totalling& totalling) {
  const auto* fused = std::get_if<Fused>(&part.operation);
  if (fused == nullptr) return with_plain_sum(std::move(part), result, result.dtype, totalling);
  const step::Scatter* scatter = fused->scatter();
  if (scatter == nullptr) return RowTotals(part, totalling)();
  if (scatter->reducer != Reducer::sum || result.dtype == f64)
    return with_scattered_totals(std::move(part), result, totalling);
  return is_exact(result.dtype) ? with_plain_sum(std::move(part), result, result.dtype, totalling)
                                : with_plain_sum(scattering_in_f64(std::move(part)),
                                                 {f64, result.shape}, result.dtype, totalling);
}

}  // namespace muricea::out_of_core
