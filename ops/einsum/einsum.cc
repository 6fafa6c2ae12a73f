// Builds an einsum from views, sums and matmuls.
#include <algorithm>
#include <iterator>
#include <utility>

#include "muricea/ops/einsum/contraction_order.h"
#include "muricea/ops/einsum/equation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

// A value with a label for each axis.
struct Term {
  Expr value;
  Labels labels;

  int axis_of(int label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }
};

Labels those_in(const Labels& labels, LabelSet set) {
  Labels found;
  std::ranges::copy_if(labels, std::back_inserter(found), [set](int label) { return set[label]; });
  return found;
}

Labels chained(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Views a term with an axis for each of `labels`, which include its own. New axes have size 1.
Expr arranged(const Term& term, const Labels& labels) {
  const LabelSet own = set_of(term.labels);
  Axes order;
  Shape shape;
  for (const int label : labels) {
    if (own[label]) order.push_back(term.axis_of(label));
    shape.push_back(own[label] ? term.value.shape()[term.axis_of(label)] : 1);
  }
  return reshape(transpose(term.value, order), shape);
}

// Drops the axes of size 1, which is all that broadcasting needs, and takes the diagonal of each
// repeated label.
Term distinct_axes(const Expr& x, const Labels& labels) {
  Term term = {squeeze(x), {}};
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (x.shape()[axis] != 1) term.labels.push_back(labels[axis]);
  }
  for (int axis = static_cast<int>(term.labels.size()) - 1; axis > 0; --axis) {
    const int first = term.axis_of(term.labels[axis]);
    if (first == axis) continue;
    term.value = moveaxis(diagonal(moveaxis(term.value, {first, axis}, {-2, -1})), -1, first);
    term.labels.erase(term.labels.begin() + axis);
  }
  return term;
}

// Sums over the labels other than `kept`. Unlike `sum`, it keeps the dtype of integers and
// booleans.
Term summed_to(const Term& term, LabelSet kept) {
  Axes axes;
  for (const int label : those_in(term.labels, ~kept)) axes.push_back(term.axis_of(label));
  if (axes.empty()) return term;
  return {convert(sum(term.value, axes), term.value.dtype()), those_in(term.labels, kept)};
}

// The labels of each operand that the result or another operand has too.
std::vector<LabelSet> shared_labels(const std::vector<Term>& terms, LabelSet result) {
  LabelSet seen;
  LabelSet shared = result;
  for (const Term& term : terms) {
    shared |= seen & set_of(term.labels);
    seen |= set_of(term.labels);
  }
  std::vector<LabelSet> sets;
  sets.reserve(terms.size());
  for (const Term& term : terms) sets.push_back(set_of(term.labels) & shared);
  return sets;
}

class Contractor {
 public:
  Contractor(const Call& call, const Equation& equation) : call_(call), equation_(equation) {}

  Shape shape_of(const Labels& labels) const {
    call_.require_rank(static_cast<int>(labels.size()));
    Shape shape;
    for (const int label : labels) shape.push_back(equation_.sizes[label]);
    call_.require_shape(shape);
    return shape;
  }

  Term contract(Term a, Term b, LabelSet kept) const {
    const LabelSet common = set_of(a.labels) & set_of(b.labels);
    // The operand whose own labels come first in the result gives the rows, which spares a
    // transpose.
    const Labels own = those_in(equation_.result, kept & ~common);
    if (!own.empty() && set_of(b.labels)[own[0]]) std::swap(a, b);
    // The larger operand keeps the order of its axes, so that it is the less likely to be copied.
    const Labels& larger = (a.value.shape().count() >= b.value.shape().count() ? a : b).labels;
    const Labels batch = those_in(larger, common & kept);
    const Labels inner = those_in(larger, common & ~kept);
    const Labels rows = those_in(a.labels, ~common);
    const Labels columns = those_in(b.labels, ~common);
    const Labels labels = chained(chained(batch, rows), columns);
    const Shape shape = shape_of(labels);

    if (inner.empty()) {
      const Labels order = in_result_order(labels);
      return {arranged(a, order) * arranged(b, order), order};
    }
    if (rows.empty() && columns.empty()) {
      // Dot products fuse with what makes their operands, in any layout.
      const DType dtype = a.value.dtype();
      const auto wide = [&](const Term& term) {
        return convert(arranged(term, larger), is_half(dtype) ? f32 : dtype);
      };
      return {convert(summed_to({wide(a) * wide(b), larger}, kept).value, dtype), labels};
    }
    const Expr product =
        matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns));
    return {reshape(product, shape), labels};
  }

 private:
  // Puts the result's labels first, in its order.
  Labels in_result_order(const Labels& labels) const {
    return chained(those_in(equation_.result, set_of(labels)),
                   those_in(labels, ~set_of(equation_.result)));
  }

  // The batch's axes stay apart if there is room, since joining them may take a copy.
  Expr as_matrices(const Term& term, const Labels& batch, const Labels& rows,
                   const Labels& columns) const {
    Shape shape = shape_of(batch);
    if (shape.rank() > kMaxRank - 2) shape = {shape.count()};
    shape.push_back(shape_of(rows).count());
    shape.push_back(shape_of(columns).count());
    return reshape(arranged(term, chained(chained(batch, rows), columns)), shape);
  }

  const Call& call_;
  const Equation& equation_;
};

}  // namespace

Expr einsum(std::string_view equation, const std::vector<Expr>& operands) {
  const Call call("einsum", operands);
  const Equation labelled = read_equation(call, equation);
  const Contractor contractor(call, labelled);
  const DType dtype = common_dtype(operands);
  const LabelSet result = set_of(labelled.result);
  contractor.shape_of(labelled.result);

  std::vector<Term> terms;
  terms.reserve(2 * operands.size());
  for (const Expr& x : operands) terms.push_back(distinct_axes(x, labelled.operands[terms.size()]));
  const std::vector<LabelSet> shared = shared_labels(terms, result);

  // 16-bit work that takes more than one step is done in f32, and rounded once.
  std::size_t steps = operands.size() - 1;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (shared[i] != set_of(terms[i].labels)) ++steps;
  }
  const DType wide = is_half(dtype) && steps > 1 ? f32 : dtype;
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i] = summed_to({promote_to(call, terms[i].value, wide), terms[i].labels}, shared[i]);

  for (const auto& [left, right, kept] : contraction_order(shared, result, labelled.sizes))
    terms.push_back(contractor.contract(terms[left], terms[right], kept));
  return convert(arranged(terms.back(), labelled.result), dtype);
}

}  // namespace muricea
