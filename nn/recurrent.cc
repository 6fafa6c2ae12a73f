#include "muricea/nn/recurrent.h"

#include <string>
#include <string_view>
#include <utility>

#include "muricea/nn/dense.h"
#include "muricea/nn/dropout.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/loops.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea::nn {
namespace {

// What tells one kind of recurrence from another. Its state is h, and for an LSTM also c.
struct Recurrence {
  std::int64_t gates;
  std::size_t parts;
  /// Returns the next state, from the input's and h's terms of all gates.
  Exprs (*step)(const Expr& from_input, const Expr& from_state, const Exprs& state);
};

Exprs lstm_step(const Expr& from_input, const Expr& from_state, const Exprs& state) {
  const Exprs gates = split(from_input + from_state, 4, -1);
  const Expr c = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(c), c};
}

Exprs gru_step(const Expr& from_input, const Expr& from_state, const Exprs& state) {
  const Exprs x = split(from_input, 3, -1);
  const Exprs h = split(from_state, 3, -1);
  const Expr fresh = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {fresh + sigmoid(x[1] + h[1]) * (state[0] - fresh)};
}

constexpr Recurrence kLstm = {4, 2, lstm_step};
constexpr Recurrence kGru = {3, 1, gru_step};

std::int64_t gate_rows(std::string_view layer, const Recurrence& kind, std::int64_t hidden) {
  const Shape gates = {kind.gates, positive_size(layer, "hidden", hidden)};
  check_shape(layer, gates);
  return gates.count();
}

Variable input_weight(std::string_view layer, const Recurrence& kind, const Module& module,
                      const std::string& name, std::int64_t inputs, std::int64_t hidden) {
  const Shape shape = {gate_rows(layer, kind, hidden), positive_size(layer, "inputs", inputs)};
  return default_parameter(module, name, shape, hidden);
}

// A 16-bit cell is computed in f32, and each part of its state is rounded once in each step.
Expr gate_terms(const Expr& x, const Variable& weight, const std::optional<Variable>& bias) {
  const auto wide = [](const Expr& each) { return is_half(each.dtype()) ? cast(each, f32) : each; };
  return linear(wide(x), wide(weight), bias);
}

Exprs next_state(const Recurrence& kind, const RecurrentWeights& weights, const Expr& from_input,
                 const Exprs& state, DType dtype) {
  Exprs next =
      kind.step(from_input, gate_terms(state[0], weights.weight_hh, weights.bias_hh), state);
  for (Expr& part : next) part = convert(part, dtype);
  return next;
}

// One call of a cell or a layer, whose operands are x and any parts of a first state.
class RecurrentCall : public Call {
 public:
  RecurrentCall(std::string_view layer, const Exprs& operands, const RecurrentWeights& first)
      : Call(layer, operands), hidden_(first.weight_hh.shape()[-1]) {
    const std::int64_t inputs = first.weight_ih.shape()[-1];
    if (operands[0].shape().empty() || operands[0].shape()[-1] != inputs)
      refuse<ShapeError>("the last axis has to hold {} inputs", inputs);
    Exprs all = operands;
    all.push_back(first.weight_hh);
    dtype_ = common_dtype(all);
  }

  DType dtype() const { return dtype_; }

  // The state that was given, or zeros. Its shape is `leading`, and then the hidden size.
  Exprs first_state(const Recurrence& kind, Shape leading) const {
    leading.push_back(hidden_);
    Exprs state(operands().begin() + 1, operands().end());
    for (const Expr& part : state) {
      if (part.shape() != leading) {
        refuse<ShapeError>("{} to be {}",
                           kind.parts > 1 ? "both parts of the state have" : "the state has",
                           leading);
      }
    }
    state.resize(kind.parts, zeros(leading, dtype_));
    return state;
  }

 private:
  std::int64_t hidden_;
  DType dtype_;
};

template <class Cell>
Exprs one_step(std::string_view layer, const Recurrence& kind, const Cell& cell,
               const Exprs& operands) {
  const RecurrentWeights weights = {cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh};
  const RecurrentCall call(layer, operands, weights);
  const Expr& x = operands[0];
  const Exprs state = call.first_state(kind, sub_shape(x.shape(), 0, x.shape().rank() - 1));
  return next_state(kind, weights, gate_terms(x, weights.weight_ih, weights.bias_ih), state,
                    call.dtype());
}

std::vector<RecurrentWeights> layer_weights(std::string_view layer, const Recurrence& kind,
                                            const Module& module, std::int64_t inputs,
                                            std::int64_t hidden, const RecurrentOptions& options) {
  if (!is_fraction(options.dropout))
    fail<Error>("{}: the dropout {} is not from 0 to 1", layer, options.dropout);
  const std::int64_t directions = options.bidirectional ? 2 : 1;
  const std::int64_t rows = gate_rows(layer, kind, hidden);
  std::vector<RecurrentWeights> all;
  for (std::int64_t level = 0; level < positive_size(layer, "num_layers", options.num_layers);
       ++level) {
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const std::string suffix = format("_l{}{}", level, direction == 1 ? "_reverse" : "");
      const auto bias = [&](const std::string& name) -> std::optional<Variable> {
        if (!options.bias) return std::nullopt;
        return default_parameter(module, name + suffix, rows, hidden);
      };
      all.push_back({input_weight(layer, kind, module, "weight_ih" + suffix,
                                  level == 0 ? inputs : directions * hidden, hidden),
                     default_parameter(module, "weight_hh" + suffix, {rows, hidden}, hidden),
                     bias("bias_ih"), bias("bias_hh")});
    }
  }
  return all;
}

// One layer in one direction. The inputs' terms are one matmul for all steps, before the loop.
Scanned scanned_layer(const Recurrence& kind, const RecurrentWeights& weights, const Expr& x,
                      const Exprs& first, bool is_reversed) {
  const auto in_order = [&](const Expr& rows) { return is_reversed ? flip(rows, 0) : rows; };
  const auto step = [&](const Exprs& state, const Exprs& rows) {
    const Exprs next = next_state(kind, weights, rows[0], state, state[0].dtype());
    return Scanned{next, {next[0]}};
  };
  Scanned all = scan(first, {gate_terms(in_order(x), weights.weight_ih, weights.bias_ih)}, step);
  all.outputs[0] = in_order(all.outputs[0]);
  return all;
}

// Returns the last state, and the last layer's h at each step as the only output.
template <class Layer>
Scanned whole_sequence(std::string_view name, const Recurrence& kind, const Layer& layer,
                       const Exprs& operands, const Context& context) {
  const std::int64_t directions = layer.options.bidirectional ? 2 : 1;
  const std::int64_t count = std::ssize(layer.weights);
  if (count == 0 || count % directions != 0 || count / directions != layer.options.num_layers)
    fail<Error>("{}: its {} sets of weights do not fit its options", name, count);
  const RecurrentCall call(name, operands, layer.weights[0]);
  const int rank = operands[0].shape().rank();
  if (rank != 2 && rank != 3) {
    call.refuse<ShapeError>(
        "the input is neither [steps, inputs] nor {}",
        layer.options.batch_first ? "[batch, steps, inputs]" : "[steps, batch, inputs]");
  }
  const auto steps_first = [&](const Expr& x) {
    return rank == 3 && layer.options.batch_first ? swapaxes(x, 0, 1) : x;
  };
  Expr x = steps_first(operands[0]);
  const Exprs firsts =
      call.first_state(kind, rank == 3 ? Shape{count, x.shape()[1]} : Shape{count});

  std::vector<Exprs> lasts(kind.parts);
  for (std::int64_t place = 0; place < count;) {
    if (place > 0) x = dropout(x, layer.options.dropout, context);
    Exprs sides;
    sides.reserve(directions);
    for (std::int64_t direction = 0; direction < directions; ++direction, ++place) {
      Exprs first = firsts;
      for (Expr& part : first)
        part = cast(squeeze(slice(part, 0, place, place + 1), 0), call.dtype());
      const Scanned side = scanned_layer(kind, layer.weights[place], x, first, direction == 1);
      sides.push_back(side.outputs[0]);
      for (std::size_t i = 0; i < kind.parts; ++i) lasts[i].push_back(side.state[i]);
    }
    x = concat(sides, -1);
  }
  Scanned results = {Exprs(kind.parts), {steps_first(x)}};
  for (std::size_t i = 0; i < kind.parts; ++i) results.state[i] = stack(lasts[i]);
  return results;
}

LSTMCell::State lstm_state(const Exprs& parts) { return {parts[0], parts[1]}; }

}  // namespace

LSTMCell::LSTMCell(const Module& module, std::int64_t inputs, std::int64_t hidden)
    : weight_ih(input_weight("LSTMCell", kLstm, module, "weight_ih", inputs, hidden)),
      weight_hh(default_parameter(module, "weight_hh", {kLstm.gates * hidden, hidden}, hidden)),
      bias_ih(default_parameter(module, "bias_ih", kLstm.gates * hidden, hidden)),
      bias_hh(default_parameter(module, "bias_hh", kLstm.gates * hidden, hidden)) {}

LSTMCell::State LSTMCell::operator()(const Expr& x, const State& state) const {
  return lstm_state(one_step("LSTMCell", kLstm, *this, {x, state.h, state.c}));
}

LSTMCell::State LSTMCell::operator()(const Expr& x) const {
  return lstm_state(one_step("LSTMCell", kLstm, *this, {x}));
}

GRUCell::GRUCell(const Module& module, std::int64_t inputs, std::int64_t hidden)
    : weight_ih(input_weight("GRUCell", kGru, module, "weight_ih", inputs, hidden)),
      weight_hh(default_parameter(module, "weight_hh", {kGru.gates * hidden, hidden}, hidden)),
      bias_ih(default_parameter(module, "bias_ih", kGru.gates * hidden, hidden)),
      bias_hh(default_parameter(module, "bias_hh", kGru.gates * hidden, hidden)) {}

Expr GRUCell::operator()(const Expr& x, const Expr& h) const {
  return one_step("GRUCell", kGru, *this, {x, h})[0];
}

Expr GRUCell::operator()(const Expr& x) const { return one_step("GRUCell", kGru, *this, {x})[0]; }

LSTM::LSTM(const Module& module, std::int64_t inputs, std::int64_t hidden,
           const RecurrentOptions& options)
    : options(options), weights(layer_weights("LSTM", kLstm, module, inputs, hidden, options)) {}

LSTM::Result LSTM::operator()(const Expr& x, const LSTMCell::State& first,
                              const Context& context) const {
  const Scanned all = whole_sequence("LSTM", kLstm, *this, {x, first.h, first.c}, context);
  return {all.outputs[0], lstm_state(all.state)};
}

LSTM::Result LSTM::operator()(const Expr& x, const Context& context) const {
  const Scanned all = whole_sequence("LSTM", kLstm, *this, {x}, context);
  return {all.outputs[0], lstm_state(all.state)};
}

GRU::GRU(const Module& module, std::int64_t inputs, std::int64_t hidden,
         const RecurrentOptions& options)
    : options(options), weights(layer_weights("GRU", kGru, module, inputs, hidden, options)) {}

GRU::Result GRU::operator()(const Expr& x, const Expr& first, const Context& context) const {
  const Scanned all = whole_sequence("GRU", kGru, *this, {x, first}, context);
  return {all.outputs[0], all.state[0]};
}

GRU::Result GRU::operator()(const Expr& x, const Context& context) const {
  const Scanned all = whole_sequence("GRU", kGru, *this, {x}, context);
  return {all.outputs[0], all.state[0]};
}

}  // namespace muricea::nn
