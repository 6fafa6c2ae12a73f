// The arguments that both backends' kernels take from these calls.
#pragma once

#include "muricea/vm/ir/program.h"

namespace muricea {

/// The op's name is "cum" and then its reducer's.
inline Cumulative cumulative_of(const OpCall& call) {
  Cumulative op = {call.lines(), Reducer::sum, call.results[0].dtype};
  for (const Reducer reducer : {Reducer::prod, Reducer::max, Reducer::min}) {
    if (call.name.ends_with(name_of(reducer))) op.reducer = reducer;
  }
  return op;
}

inline Sort sort_of(const OpCall& call) {
  const bool gives_positions = call.name == "argsort";
  return {call.lines(), gives_positions, call.results[0].shape[1],
          gives_positions && call.attributes.get<bool>("descending")};
}

}  // namespace muricea
