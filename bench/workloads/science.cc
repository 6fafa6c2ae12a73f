#include "muricea/bench/workloads/science.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "muricea/bench/in_parallel.h"
#include "muricea/bench/workloads/data.h"

namespace bench {
namespace {

namespace mu = muricea;
using Index = std::int64_t;

// MurmurHash3's finaliser. Unlike a library's generator, it is easy to write alike in NumPy.
std::uint32_t hashed(Index index, std::uint32_t seed) {
  std::uint32_t bits = static_cast<std::uint32_t>(index) + seed * 0x9E3779B9U;
  bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU;
  bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U;
  return bits ^ (bits >> 16);
}

template <class T, class Element>
mu::Tensor filled(const mu::Shape& shape, const Element& element) {
  mu::Tensor tensor = mu::tensor(mu::dtype_of<T>, shape);
  T* values = tensor.data<T>();
  in_parallel(shape.count(), [&](Index i) { values[i] = static_cast<T>(element(i)); });
  return tensor;
}

// The element of a run that is farthest from its expected value.
struct Deviation {
  Index index = 0;
  double error = 0;
  double largest_expected = 0;
};

// `first` is the number, among the elements of all outputs, of this output's first.
template <class T>
void check_output(const std::vector<T>& found, Index first, const Expected& expected,
                  double tolerance) {
  constexpr Index kRuns = 64;
  const Index count = std::ssize(found);
  std::vector<Deviation> runs(kRuns);
  in_parallel(kRuns, [&](Index run) {
    Deviation worst;
    for (Index i = count * run / kRuns; i < count * (run + 1) / kRuns; ++i) {
      const double value = expected(first + i);
      const double error = std::isnan(found[i]) ? HUGE_VAL : std::abs(found[i] - value);
      worst.largest_expected = std::max(worst.largest_expected, std::abs(value));
      if (error > worst.error) worst = {first + i, error, worst.largest_expected};
    }
    runs[run] = worst;
  });
  const double scale = std::ranges::max(runs, {}, &Deviation::largest_expected).largest_expected;
  const Deviation worst = std::ranges::max(runs, {}, &Deviation::error);
  require_small("element " + std::to_string(worst.index), worst.error, tolerance * scale);
}

void check_outputs(const ScienceProgram& program, const std::vector<mu::Tensor>& results) {
  const Expected expected = program.reference(program.inputs);
  Index first = 0;
  for (const mu::Tensor& result : results) {
    // The largest results are f32, and would take longer to widen than to check.
    if (result.dtype() == mu::f32) {
      check_output(result.to_vector<float>(), first, expected, program.tolerance);
    } else {
      check_output(result.to_vector<double>(), first, expected, program.tolerance);
    }
    first += result.shape().count();
  }
}

}  // namespace

Workload science_workload(std::string name, ScienceProgram (*make)(int shrink)) {
  const auto prepare = [make](int shrink) {
    const ScienceProgram program = make(shrink);
    std::vector<mu::Expr> inputs;
    inputs.reserve(program.inputs.size());
    for (const mu::Tensor& input : program.inputs) {
      inputs.push_back(
          mu::input("x" + std::to_string(inputs.size()), input.dtype(), input.shape()));
    }
    return Job{
        mu::Graph(inputs, program.outputs(inputs)), program.inputs,
        [program](const std::vector<mu::Tensor>& results) { check_outputs(program, results); }};
  };
  return {.name = std::move(name), .prepare = prepare, .has_peers_data = true};
}

Index pick(int shrink, Index on_gpu, Index on_cpu, Index small) {
  return shrink == kShrinkWhenSmall ? small : shrink == kShrinkOnCpu ? on_cpu : on_gpu;
}

template <class T>
mu::Tensor hashed_uniform(const mu::Shape& shape, std::uint32_t seed, double low, double high) {
  return filled<T>(shape,
                   [=](Index i) { return low + (high - low) * (hashed(i, seed) >> 8) * 0x1p-24; });
}
template mu::Tensor hashed_uniform<float>(const mu::Shape&, std::uint32_t, double, double);
template mu::Tensor hashed_uniform<double>(const mu::Shape&, std::uint32_t, double, double);

mu::Tensor hashed_indices(Index count, std::uint32_t seed, Index bound) {
  return filled<std::int32_t>({count}, [=](Index i) { return hashed(i, seed) % bound; });
}

Expected listed(std::vector<double> values) {
  return [table = std::make_shared<std::vector<double>>(std::move(values))](Index i) {
    return (*table)[i];
  };
}

}  // namespace bench
