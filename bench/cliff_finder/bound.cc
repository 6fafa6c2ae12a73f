#include "muricea/bench/cliff_finder/bound.h"

#include <algorithm>
#include <iterator>

namespace bench {
namespace {

double traffic_seconds(const Program& program, const Rates& rates) {
  double bytes = program.extra_bytes;
  for (const Operand& operand : program.operands) bytes += bytes_of(operand.input);
  for (const muricea::Expr& output : program.outputs) bytes += bytes_of(output);
  return bytes / rates.bytes;
}

double arithmetic_seconds(const Program& program, const Rates& rates) {
  const muricea::DType dtype = program.operands[0].input.dtype();
  double rate = muricea::size_of(dtype) == 8 ? rates.f64_instructions : rates.f32_instructions;
  if (program.is_matmul && rates.tensor_cores.contains(dtype)) {
    rate = std::max(rate, rates.tensor_cores.at(dtype));
  }
  return program.instructions / rate;
}

// A table has the rate of the largest measured one that is no larger. One that is smaller than all
// of them fits in shared memory or the nearest cache, where accesses count as free.
double access_seconds(const RandomAccesses& accesses, const Rates& rates) {
  const auto& by_size = accesses.updates ? rates.random_updates : rates.random_reads;
  const auto larger = by_size.upper_bound(accesses.table_bytes);
  return larger == by_size.begin() ? 0 : accesses.count / std::prev(larger)->second;
}

}  // namespace

Bound bound_of(const Program& program, const Rates& rates) {
  Bound bound =
      std::ranges::max({Bound{traffic_seconds(program, rates), "bytes"},
                        Bound{arithmetic_seconds(program, rates), "arithmetic"},
                        Bound{access_seconds(program.random_accesses, rates), "accesses"}},
                       {}, &Bound::seconds);
  bound.seconds += rates.launch_seconds;
  return bound;
}

}  // namespace bench
