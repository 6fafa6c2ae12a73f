#include "muricea/compiler/probes.h"

#include <cmath>
#include <complex>
#include <iostream>
#include <optional>
#include <sstream>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/core/text.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

Expr probe(op::Probe op, std::vector<Expr> shown) {
  return Node{std::move(op), boolean, {0}, std::move(shown)}.into_expr();
}

void print_trace(const std::string& name, const Tensor& value) {
  std::ostringstream line;
  line << printable(name) << ": " << value << '\n';
  std::cerr << line.str();
}

// Where a tensor first holds each kind of value that is not finite.
struct Oddities {
  std::optional<std::int64_t> nan;
  std::optional<std::int64_t> infinity;

  explicit Oddities(const Tensor& tensor) {
    if (is_exact(tensor.dtype())) return;
    constexpr std::int64_t kChunk = 4096;
    std::vector<std::complex<double>> chunk(kChunk);
    const auto* bytes = static_cast<const std::byte*>(tensor.data());
    const std::int64_t total = tensor.shape().count();
    for (std::int64_t start = 0; start < total && !nan; start += kChunk) {
      const std::int64_t count = std::min(kChunk, total - start);
      cast_elements(tensor.dtype(), bytes + byte_size(tensor.dtype(), start), 1, c128, chunk.data(),
                    count);
      for (std::int64_t i = 0; i < count && !nan; ++i) {
        const std::complex<double> z = chunk[i];
        if (std::isnan(z.real()) || std::isnan(z.imag())) nan = start + i;
        if (!infinity && (std::isinf(z.real()) || std::isinf(z.imag()))) infinity = start + i;
      }
    }
  }
};

std::string position(std::int64_t index, const Shape& shape) {
  AxisList point = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    point[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return shape.empty() ? "" : " at " + to_string(point);
}

// `values` are the node's, then its operands'. Earlier probes found no NaN in those, unless it is
// a number that the graph spells out.
void watch(const Node& node, const std::vector<Tensor>& values) {
  const Oddities found(values[0]);
  if (!found.nan && !found.infinity) return;
  bool given_nan = false;
  bool given_infinity = node.operands.empty();  // a mask of -∞ in an input is no fault
  for (std::size_t i = 1; i < values.size(); ++i) {
    const Oddities given(values[i]);
    given_nan = given_nan || given.nan;
    given_infinity = given_infinity || given.infinity;
  }
  if (given_nan || (!found.nan && given_infinity)) return;

  const std::int64_t index = found.nan ? *found.nan : *found.infinity;
  std::string message = format("watch: {} {} {} {}{}", formula(node), node.type(),
                               node.operands.empty() ? "holds" : "made",
                               found.nan ? "a NaN" : "an infinity", position(index, node.shape));
  if (node.is<op::Elementwise>() || node.is<op::Cast>()) {
    message += ", from " + join(std::span(values).subspan(1), " and ", [index](const Tensor& x) {
                 return to_string(Scalar(
                     x.dtype(), static_cast<std::byte*>(x.data()) + byte_size(x.dtype(), index)));
               });
  }
  throw NumericError(message);
}

}  // namespace

std::vector<Expr> add_traces(std::span<const Expr> roots, std::span<const Expr> traced,
                             const TraceSink& sink) {
  std::vector<Expr> result;
  for (const Expr& x : traced) {
    const Node& node = Node::of(x);
    const auto inspect = [name = node.name.empty() ? formula(node) : node.name,
                          sink = sink ? sink : print_trace](const std::vector<Tensor>& values) {
      const Tensor copy = uninitialized_tensor(values[0].dtype(), values[0].shape());
      read_elements(values[0], copy.dtype(), copy.data());
      sink(name, copy);
    };
    result.push_back(probe({"trace", inspect}, {x}));
  }
  result.insert(result.end(), roots.begin(), roots.end());
  return result;
}

std::vector<Expr> add_watch(std::span<const Expr> roots) {
  std::vector<Expr> result;
  for (const Expr& x : topological_order(roots)) {
    const Node& node = Node::of(x);
    if (is_exact(node.dtype) || node.is_view() || node.is<op::Literal>()) continue;
    std::vector<Expr> shown = {x};
    shown.insert(shown.end(), node.operands.begin(), node.operands.end());
    const auto inspect = [x](const std::vector<Tensor>& values) { watch(Node::of(x), values); };
    result.push_back(probe({"watch", inspect}, std::move(shown)));
  }
  result.insert(result.end(), roots.begin(), roots.end());
  return result;
}

}  // namespace muricea
