// Recurrent layers: cells that take one step, and layers that scan a whole sequence.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/nn/context.h"
#include "muricea/nn/module.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// One step of an LSTM. The rows of its parameters hold the input, forget, cell and output gates,
/// in that order.
struct LSTMCell {
  /// The hidden state h and the cell state c, each […, hidden].
  struct State {
    Expr h;
    Expr c;
  };

  /// Creates the weights and the biases in `module`.
  LSTMCell(const Module& module, std::int64_t inputs, std::int64_t hidden);

  /// Returns the next state, for an input x of shape […, inputs].
  State operator()(const Expr& x, const State& state) const;
  /// Runs the first step, from a state of zeros.
  State operator()(const Expr& x) const;

  Variable weight_ih;  ///< [4 · hidden, inputs]
  Variable weight_hh;  ///< [4 · hidden, hidden]
  Variable bias_ih;    ///< [4 · hidden]
  Variable bias_hh;    ///< [4 · hidden]
};

/// One step of a GRU. The rows of its parameters hold the reset, update and new gates, in that
/// order.
struct GRUCell {
  /// Creates the weights and the biases in `module`.
  GRUCell(const Module& module, std::int64_t inputs, std::int64_t hidden);

  /// Returns the next hidden state […, hidden], for an input x of shape […, inputs].
  Expr operator()(const Expr& x, const Expr& h) const;
  /// Runs the first step, from a state of zeros.
  Expr operator()(const Expr& x) const;

  Variable weight_ih;  ///< [3 · hidden, inputs]
  Variable weight_hh;  ///< [3 · hidden, hidden]
  Variable bias_ih;    ///< [3 · hidden]
  Variable bias_hh;    ///< [3 · hidden]
};

/// Options of `LSTM` and `GRU`. In training, `dropout` applies to the input of each layer but the
/// first.
struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

/// The parameters of one layer in one direction, as in a cell. In the second layer their names end
/// in "_l1", or in "_l1_reverse".
struct RecurrentWeights {
  Variable weight_ih;
  Variable weight_hh;
  std::optional<Variable> bias_ih;
  std::optional<Variable> bias_hh;
};

/// An LSTM over a sequence x of shape [steps, batch, inputs], or [batch, steps, inputs] with
/// `batch_first`, or [steps, inputs]. Each part of a state is [layers · directions, batch, hidden],
/// again without the batch if x has none.
struct LSTM {
  struct Result {
    /// The last layer's h at each step, in x's layout, with the directions side by side.
    Expr output;
    /// The state after the last step.
    LSTMCell::State state;
  };

  /// Creates the weights and the biases in `module`.
  LSTM(const Module& module, std::int64_t inputs, std::int64_t hidden,
       const RecurrentOptions& options = {});

  /// Starts from `first`, or from zeros. Only dropout needs the context.
  Result operator()(const Expr& x, const LSTMCell::State& first,
                    const Context& context = Context()) const;
  Result operator()(const Expr& x, const Context& context = Context()) const;

  RecurrentOptions options;
  /// Layer by layer, with the forward direction first. States are in the same order.
  std::vector<RecurrentWeights> weights;
};

/// A GRU over a sequence. Its shapes are those of `LSTM`.
struct GRU {
  struct Result {
    Expr output;
    /// The hidden state after the last step.
    Expr state;
  };

  /// Creates the weights and the biases in `module`.
  GRU(const Module& module, std::int64_t inputs, std::int64_t hidden,
      const RecurrentOptions& options = {});

  /// Starts from `first`, or from zeros. Only dropout needs the context.
  Result operator()(const Expr& x, const Expr& first, const Context& context = Context()) const;
  Result operator()(const Expr& x, const Context& context = Context()) const;

  RecurrentOptions options;
  std::vector<RecurrentWeights> weights;
};

}  // namespace muricea::nn
#pragma GCC visibility pop
