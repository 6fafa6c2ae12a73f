#include "muricea/compiler/probes.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <iostream>
#include <map>
#include <sstream>
#include <unordered_map>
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

// A node is at fault where its value is worse than its operands are.
enum class Health : std::uint8_t { finite, infinite, nan };

std::vector<Health> health_of(const Tensor& tensor) {
  constexpr std::int64_t kChunk = 4096;
  const std::int64_t total = tensor.shape().count();
  const auto* bytes = static_cast<const std::byte*>(tensor.data());
  std::vector<Health> health;
  std::vector<std::complex<double>> chunk;
  for (std::int64_t start = 0; start < total; start += kChunk) {
    chunk.resize(std::min(kChunk, total - start));
    cast_elements(tensor.dtype(), bytes + byte_size(tensor.dtype(), start), 1, c128, chunk.data(),
                  std::ssize(chunk));
    for (const std::complex<double> z : chunk) {
      health.push_back(std::isnan(z.real()) || std::isnan(z.imag())   ? Health::nan
                       : std::isinf(z.real()) || std::isinf(z.imag()) ? Health::infinite
                                                                      : Health::finite);
    }
  }
  return health;
}

// For each of `count` results, the worst that it was computed from. Unless the op is pointwise,
// that may be any element.
std::vector<Health> inherited_health(std::span<const Tensor> operands, std::size_t count,
                                     bool pointwise) {
  // A mask of -∞ in an input or a constant is no fault.
  std::vector<Health> worst(count, operands.empty() ? Health::infinite : Health::finite);
  for (const Tensor& operand : operands) {
    const std::vector<Health> given = health_of(operand);
    const Health anywhere = given.empty() ? Health::finite : std::ranges::max(given);
    for (std::size_t i = 0; i < count; ++i)
      worst[i] = std::max(worst[i], pointwise ? given[i] : anywhere);
  }
  return worst;
}

std::string position(std::int64_t index, const Shape& shape) {
  AxisList point = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    point[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return shape.empty() ? "" : " at " + to_string(point);
}

// `values` are the node's, then its operands'.
void watch(const Node& node, const std::vector<Tensor>& values, const std::string& destination) {
  const std::vector<Health> found = health_of(values[0]);
  if (std::ranges::count(found, Health::finite) == std::ssize(found)) return;
  const bool pointwise = node.is<op::Elementwise>() || node.is<op::Cast>();
  std::vector<Health> given =
      inherited_health(std::span(values).subspan(1), found.size(), pointwise);
  // Nor is an infinite border a fault.
  if (node.is<op::Shift>() || node.is<op::Window>()) {
    std::ranges::replace(given, Health::finite, Health::infinite);
  }
  const auto fault = std::ranges::mismatch(found, given, std::less_equal()).in1;
  if (fault == found.end()) return;

  const std::int64_t index = fault - found.begin();
  std::string message = format(
      "watch: {} {} {} {}{}", formula(node), node.type(), node.operands.empty() ? "holds" : "made",
      *fault == Health::nan ? "a NaN" : "an infinity", position(index, node.shape));
  if (pointwise) {
    message += ", from " + join(std::span(values).subspan(1), " and ", [index](const Tensor& x) {
                 return to_string(Scalar(
                     x.dtype(), static_cast<std::byte*>(x.data()) + byte_size(x.dtype(), index)));
               });
  }
  if (!destination.empty()) message += ", on the way to " + printable(destination);
  throw NumericError(message);
}

// For each node, the name of the first named node that is computed from it, or "". The parts of a
// composition such as softmax have no names of their own.
std::unordered_map<const Node*, std::string> next_names(const std::vector<Expr>& order) {
  std::unordered_map<const Node*, std::string> names;
  for (auto x = order.rbegin(); x != order.rend(); ++x) {
    const Node& node = Node::of(*x);
    const std::string& inherited = names[&node];
    const std::string& name = node.name.empty() ? inherited : node.name;
    if (name.empty()) continue;
    for (const Expr& operand : node.operands) names[&Node::of(operand)] = name;
  }
  return names;
}

}  // namespace

std::vector<Expr> add_traces(std::span<const Expr> roots, std::span<const Expr> traced,
                             const TraceSink& sink) {
  std::vector<Expr> result;
  for (const Expr& x : traced) {
    const Node& node = Node::of(x);
    const auto inspect = [name = node.name.empty() ? formula(node) : node.name,
                          sink = sink ? sink : print_trace](const std::vector<Tensor>& values) {
      sink(name, host_copy(values[0]));
    };
    result.push_back(probe({"trace", inspect}, {x}));
  }
  result.insert(result.end(), roots.begin(), roots.end());
  return result;
}

std::vector<Expr> add_watch(std::span<const Expr> roots) {
  const std::vector<Expr> order = topological_order(roots);
  const auto destinations = next_names(order);
  std::multimap<const Node*, Expr> traces;
  for (const Expr& root : roots) {
    if (Node::of(root).is<op::Probe>()) traces.emplace(&Node::of(root).operand(0), root);
  }

  std::vector<Expr> result;
  for (const Expr& x : order) {
    const Node& node = Node::of(x);
    // A node's traces come first, so that a run that fails has shown all that it computed.
    for (auto [trace, end] = traces.equal_range(&node); trace != end; ++trace)
      result.push_back(trace->second);
    // A loop's body is watched instead of its results.
    if (is_exact(node.dtype) || node.is_view() || node.is<op::Literal>() ||
        node.is<op::LoopResult>()) {
      continue;
    }
    std::vector<Expr> shown = {x};
    shown.insert(shown.end(), node.operands.begin(), node.operands.end());
    const auto inspect = [x, destination = node.name.empty() ? destinations.at(&node) : ""](
                             const std::vector<Tensor>& values) {
      watch(Node::of(x), values, destination);
    };
    result.push_back(probe({"watch", inspect}, std::move(shown)));
  }
  result.insert(result.end(), roots.begin(), roots.end());
  return result;
}

}  // namespace muricea
