// The rules of the ops that have no operand, and of random draws.
#include "muricea/ops/formulas/streams.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

TensorType declared_leaf(const Signature& in) {
  in.require_operands(0);
  return in.declared();
}

}  // namespace

TensorType op::Input::types(const Signature& in) { return declared_leaf(in); }
TensorType op::Parameter::types(const Signature& in) { return declared_leaf(in); }
TensorType op::Variable::types(const Signature& in) { return declared_leaf(in); }
TensorType op::Range::types(const Signature& in) { return {i64, declared_leaf(in).shape}; }

TensorType op::Constant::types(const Signature& in) const {
  in.require_operands(0);
  return {tensor.dtype(), tensor.shape()};
}

TensorType op::Literal::types(const Signature& in) const {
  in.require_operands(0);
  return {value.dtype(), {}};
}

TensorType op::Draw::types(const Signature& in) {
  in.require_operands(1);
  if (!Node::of(in[0]).is<op::Variable>() || in.type(0) != TensorType{i64, {2}})
    in.refuse<TypeError>("it is not the state of a Random");
  return {i64, {}};
}

Exprs op::Draw::vmap(const Batching& batching) {
  return {streams_for_items(batching.result, batching.batch.size)};
}

TensorType op::Philox::types(const Signature& in) const {
  in.require_operands(3);
  const TensorType counter = {i64, in[0].shape()};
  const DType dtype = in.declared().dtype;
  if (in.type(0) != counter || in.type(1) != counter || in.type(2) != counter ||
      (dtype != i64 && dtype != f32 && dtype != f64)) {
    in.refuse<TypeError>("it takes three i64 of one shape, and gives i64, f32 or f64");
  }
  if (part != 0 && part != 1) in.refuse<Error>("its part is neither 0 nor 1");
  return {dtype, counter.shape};
}

}  // namespace muricea
