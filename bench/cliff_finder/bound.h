#pragma once

#include "muricea/bench/cliff_finder/program.h"
#include "muricea/bench/cliff_finder/rates.h"

namespace bench {

/// The least time in which a device could run a program.
struct Bound {
  double seconds;
  /// What sets it: "bytes", "arithmetic" or "accesses".
  const char* limit;
};

/// Returns a launch, plus the longest of the program's traffic at the copy rate, its arithmetic at
/// the peak rate, and its random accesses at the rate of a plain loop over a table of that size.
Bound bound_of(const Program& program, const Rates& rates);

}  // namespace bench
