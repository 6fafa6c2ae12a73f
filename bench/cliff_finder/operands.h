// The data that drawn programs run on. It is made on the device that they run on.
#pragma once

#include <muricea/muricea.h>

#include <map>
#include <vector>

#include "muricea/bench/cliff_finder/program.h"

namespace bench {

/// Options under which everything runs on the device.
muricea::Options options_for(muricea::Device device);

/// Making random values takes longer than most programs do, so they share one pool for each dtype.
class OperandPools {
 public:
  explicit OperandPools(muricea::Device device);

  /// Returns the program's inputs, which are valid until the next call.
  std::vector<muricea::Tensor> inputs_of(const Program& program);

 private:
  /// Returns a pool of at least `count` values. Floats are in [0, 1), and integers in [0, 128).
  const muricea::Tensor& pool(muricea::DType dtype, std::int64_t count);
  muricea::Tensor indices(const Operand& operand);

  muricea::Device device_;
  muricea::Random random_;
  std::map<muricea::DType, muricea::Tensor> pools_;
};

}  // namespace bench
