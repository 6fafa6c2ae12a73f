// Runs a Machine's program on inputs that are not row-major, such as a column-major matrix or a
// block of a larger one, without copying them first.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "muricea/compiler/lowering/strided_inputs.h"
#include "muricea/compiler/planning/planning.h"
#include "muricea/vm/run/executor.h"

namespace muricea {

/// Returns a planner for the program, which it keeps alive.
Planner planner_for(std::shared_ptr<const Program> program, const PlanOptions& options,
                    const Backends& backends);

/// Keeps a variant of the program, with an executor of its own, for each of the latest few
/// combinations of layouts that runs were given. Any number of threads may use it at once.
class LayoutVariants {
 public:
  /// `dense` runs the program itself. It takes whatever no variant does, and copies strided inputs.
  LayoutVariants(Executor& dense, const PlanOptions& options, Backends backends);

  std::vector<Tensor> run(RunCall call);

  /// The executor of the latest run, or the dense one before the first.
  std::shared_ptr<const Executor> latest() const;
  /// See `Executor::give_back`.
  void give_back();

 private:
  struct Variant {
    std::vector<InputLayout> layouts;
    std::shared_ptr<Executor> executor;
  };

  std::optional<InputLayout> layout_of(ValueId input, const Tensor& tensor) const;
  std::shared_ptr<Executor> executor_for(const std::vector<InputLayout>& layouts);

  Executor& dense_;
  PlanOptions options_;
  Backends backends_;
  std::atomic<bool> latest_is_dense_ = true;
  mutable std::mutex mutex_;
  /// The most recently used one comes last.
  std::vector<Variant> variants_;
};

}  // namespace muricea
