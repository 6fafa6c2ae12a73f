// The rules of the annotations that any formula may use.
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

TensorType op::StopGradient::types(const Signature& in) {
  in.require_operands(1);
  return in.type(0);
}

TensorType op::Refined::types(const Signature& in) {
  in.require_operands(2);
  if (in[0].shape() != in[1].shape()) in.refuse<ShapeError>("the two forms differ in shape");
  return in.type(0);
}

Exprs op::Refined::vjp(const Pullback& pullback) { return {pullback.gradient()}; }

Exprs op::Refined::jvp(const Pushforward& pushforward) { return {pushforward.tangent()}; }

TensorType op::Case::types(const Signature& in) {
  in.require_operands(1);
  if (in[0].dtype() != boolean) in.refuse<TypeError>("it is no condition");
  return in.type(0);
}

}  // namespace muricea
