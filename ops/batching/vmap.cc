#include "muricea/ops/batching/vmap.h"

#include "muricea/graph/loop.h"
#include "muricea/graph/precise.h"
#include "muricea/ops/batching/sweep.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

std::int64_t count_of_items(const Call& call) {
  if (call.operands().empty()) call.refuse<ShapeError>("there is no argument to map over");
  const Shape& first = call.operands()[0].shape();
  for (const Expr& x : call.operands()) {
    if (x.shape().empty() || x.shape()[0] != first[0])
      call.refuse<ShapeError>("the arguments have to have an axis 0, of one size");
  }
  return first[0];
}

// Returns a parameter that stands for one item of the argument, with a twin if that has one.
Expr item_of(const Expr& argument, std::size_t number, Batch& batch) {
  const auto parameter_for = [&](const Expr& x) {
    Expr item = parameter(format("vmap's argument {}", number),
                          {x.dtype(), sub_shape(x.shape(), 1, x.shape().rank())});
    batch.replace(item, alias(convert(x, x.dtype())));
    return item;
  };
  return in_both_precisions(argument, parameter_for);
}

}  // namespace

Exprs vmap(const std::function<Exprs(const Exprs&)>& f, const Exprs& arguments) {
  const Call call("vmap", arguments);
  if (!f) call.refuse<Error>("the function is empty");
  Batch batch = {
      .caller = "vmap", .size = count_of_items(call), .draws_since = Node::next_serial()};
  Exprs items;
  items.reserve(arguments.size());
  for (const Expr& x : arguments) items.push_back(item_of(x, items.size(), batch));

  Exprs results = f(items);
  const Call made("vmap", results);
  for (const Expr& y : results) made.require_rank(y.shape().rank() + 1);
  const Exprs all = with_precise_forms(results);
  const Exprs replaced = batch.size > 0 ? map_over(batch, all) : Exprs();
  const auto mapped = [&](std::size_t i) {
    return batch.size > 0 ? batch.mapped(replaced[i], all[i].shape())
                          : zeros(batch.shape_for(all[i].shape()), all[i].dtype());
  };
  for (std::size_t i = 0, twin = results.size(); i < results.size(); ++i) {
    results[i] = has_precise_form(all[i])
                     ? with_precise_form(without_precise_form(mapped(i)), mapped(twin++))
                     : mapped(i);
  }
  return results;
}

}  // namespace muricea
