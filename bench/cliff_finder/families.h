#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muricea/bench/cliff_finder/program.h"

namespace bench {

std::vector<std::string> family_names();

/// Returns the program of a seed. Consecutive seeds go through the families in turn.
/// `most_elements` is as for `Draw`.
Program draw_program(std::uint64_t seed, std::int64_t most_elements);

}  // namespace bench
