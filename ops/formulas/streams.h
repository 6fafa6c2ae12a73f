// Random streams that are derived from the stream of one draw, by hashing it with a number. A hash
// has 64 random bits, so the streams of nested loops and batches are very unlikely to collide.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

namespace muricea {

/// The stream for one step of a loop. Both operands are i64, and broadcast.
Expr stream_for_step(const Expr& stream, const Expr& step);

/// A stream for each item of a batch.
Expr streams_for_items(const Expr& stream, std::int64_t count);

}  // namespace muricea
