#pragma once

#include <memory>
#include <span>

#include "muricea/core/options/profile.h"
#include "muricea/core/options/progress.h"
#include "muricea/core/tensor.h"

namespace muricea {

class Journal;
class VariableValue;

/// The arguments of one run. It refers to the caller's tensors, whose types already match the
/// program's.
struct RunCall {
  std::span<const Tensor* const> inputs = {};
  /// The tensors to write the results into, or none if the results are to be new tensors.
  std::span<const Tensor* const> targets = {};
  const Progress* progress = nullptr;
  Profile* profile = nullptr;
  /// If set, the values of the program's Variables, in place of a snapshot of its own.
  std::span<const std::shared_ptr<VariableValue>> variables = {};
  /// Set if the run may be restarted after a fallback.
  Journal* journal = nullptr;
};

}  // namespace muricea
