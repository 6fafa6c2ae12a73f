#include "muricea/compiler/attention/attention_call.h"

#include <algorithm>

#include "muricea/graph/traversal.h"
#include "muricea/ops/attention/records.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

std::string_view AttentionCall::label() const {
  const bool is_backward =
      description && std::holds_alternative<Attention::Backward>(description->pass);
  return is_backward ? op::AttentionGradient::label() : op::Attention::kName;
}

std::vector<TensorType> AttentionCall::types(const Signature& in) const {
  if (!description) in.refuse<Error>("only the compiler makes this op");
  std::vector<TensorType> all;
  all.reserve(replaced.results.size());
  for (const Expr& x : replaced.results) all.push_back(Node::of(x).type());
  return all;
}

Exprs AttentionCall::expand(const Exprs& operands) const {
  return substitute(replaced.results, replaced.parameters, operands);
}

bool is_attention(const Node& node) {
  return node.is<op::Attention>() || node.is<op::AttentionGradient>();
}

std::shared_ptr<const Attention> attention_in(const Node& node) {
  if (const auto* call = node.as<AttentionCall>()) return call->description;
  if (!is_attention(node)) return nullptr;
  const op::AttentionFields* fields = node.as<op::Attention>();
  if (fields == nullptr) fields = node.as<op::AttentionGradient>();
  const AttentionOperands x = AttentionOperands::from(*fields, node.operands);
  const Shape& q = x.q.shape();
  const Shape& v = x.v.shape();
  if (!x.are_regular() || std::max(q[-1], v[-1]) > kWidestAttention ||
      std::max(q[-2], v[-2]) > kLongestAttention) {
    return nullptr;
  }
  Attention attention = {.dtype = x.q.dtype(),
                         .batch = sub_shape(q, 0, Attention::position_axis),
                         .queries = q[-2],
                         .keys = v[-2],
                         .width = q[-1],
                         .value_width = v[-1],
                         .scale = fields->scale,
                         .q = {},
                         .k = {},
                         .v = {},
                         .causal = fields->causal,
                         .window = fields->window,
                         .blind_gives_zeros = fields->blind_gives_zeros,
                         .pass = Attention::Forward{}};
  if (node.is<op::AttentionGradient>()) attention.pass = Attention::Backward{};
  return std::make_shared<const Attention>(attention);
}

}  // namespace muricea
