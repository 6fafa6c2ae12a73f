// Ordinary scientific programs, each spelled as a user would first write it. bench/science.py has
// the same programs in JAX, on the very same data, so the two sides' results can be compared too.
#pragma once

#include <cstdint>
#include <functional>

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// Gives an element of the results. The index numbers the elements of all outputs consecutively.
using Expected = std::function<double(std::int64_t index)>;

/// A program at one size.
struct ScienceProgram {
  std::vector<muricea::Tensor> inputs;
  std::function<std::vector<muricea::Expr>(const std::vector<muricea::Expr>& inputs)> outputs;
  /// Computes the results by plain f64 loops.
  std::function<Expected(const std::vector<muricea::Tensor>& inputs)> reference;
  /// The largest error that any element may have, as a share of the largest element's magnitude.
  double tolerance;
};

/// Makes a workload that checks every element of its results.
Workload science_workload(std::string name, ScienceProgram (*make)(int shrink));

/// Chooses a size by the `shrink` of `Workload::prepare`.
std::int64_t pick(int shrink, std::int64_t on_gpu, std::int64_t on_cpu, std::int64_t small);

/// Values spread evenly over [low, high), as `uniform` in science.py makes them.
template <class T = float>
muricea::Tensor hashed_uniform(const muricea::Shape& shape, std::uint32_t seed, double low = 0,
                               double high = 1);
/// i32 indices below `bound`, as `indices` in science.py makes them.
muricea::Tensor hashed_indices(std::int64_t count, std::uint32_t seed, std::int64_t bound);

/// Looks the elements up in a table.
Expected listed(std::vector<double> values);

}  // namespace bench
