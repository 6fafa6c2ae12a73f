// The workloads, written with the public API as a user would. bench/peers.py has their twins.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "muricea/bench/data.h"

namespace bench {

using Arrays = std::vector<Array>;

struct Workload {
  std::string name;
  Arrays (*inputs)(int shrink);
  muricea::Expr (*graph)(const std::vector<muricea::Expr>& inputs);
  /// How far element `index` of a result is from what plain f64 loops give.
  double (*error)(const Arrays& inputs, std::int64_t index, double result);
  double tolerance;
  /// The inputs are rounded to it.
  muricea::DType dtype = muricea::f32;
  bool gpu_only = false;
  /// Whether it only moves memory, and so is measured against the copy rate.
  bool reports_rate = false;
};

/// `shrink` is 1 on a GPU and 16 on a CPU, where the large workloads are that many times smaller.
std::vector<Workload> workloads();

}  // namespace bench
