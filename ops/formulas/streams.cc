#include "muricea/ops/formulas/streams.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/checks.h"

namespace muricea {
namespace {

Expr hashed_stream(int key, const Expr& stream, const Expr& number) {
  Exprs operands = {literal(Scalar(key)), stream, number};
  const Shape shape = Call("philox", operands).broadcast(stream.shape(), number.shape());
  for (Expr& x : operands) x = broadcast_to(x, shape);
  return Node{op::Philox{0}, i64, shape, operands}.into_expr();
}

}  // namespace

Expr stream_for_step(const Expr& stream, const Expr& step) {
  return hashed_stream(0, stream, step);
}

Expr streams_for_items(const Expr& stream, std::int64_t count) {
  return hashed_stream(1, stream, arange(count, i64));
}

}  // namespace muricea
