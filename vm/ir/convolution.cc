#include "muricea/vm/ir/convolution.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

bool Convolution::is_pointwise() const {
  return kernel.count() == 1 && lengths == places && std::ranges::max(stride) == 1 &&
         std::ranges::max(before) == 0;
}

std::optional<Convolution> convolution_in(const OpCall& call) {
  const bool is_last = call.name == "channels_last_convolution";
  const bool is_transposed = call.name == "transposed_filters_convolution";
  if (!is_last && !is_transposed && call.name != "convolution") return std::nullopt;
  const Attributes& attributes = call.attributes;
  const auto& gives = attributes.get<std::string>("gives");
  const int result = gives == "input" ? 0 : gives == "weight" ? 1 : 2;
  std::vector<TensorType> tensors = call.operands;
  tensors.insert(tensors.begin() + result, call.results[0]);
  const auto spatial = [&](int i) {
    const int first = !is_last ? 2 : i == 1 ? 0 : 1;
    return sub_shape(tensors[i].shape, first, first + tensors[i].shape.rank() - 2);
  };
  const auto groups = attributes.get<std::int64_t>("groups");
  using enum Convolution::Pass;
  Convolution found = {
      .pass = result == 0   ? input_gradient
              : result == 1 ? weight_gradient
                            : output,
      .dtype = call.operands[0].dtype,
      .batch = tensors[0].shape[0],
      .channels = is_last ? groups * attributes.get<std::int64_t>("inputs") : tensors[0].shape[1],
      .outputs = is_last ? groups * attributes.get<std::int64_t>("outputs") : tensors[1].shape[0],
      .groups = groups,
      .lengths = spatial(0),
      .kernel = spatial(1),
      .places = spatial(2),
      .stride = attributes.get<AxisList>("stride"),
      .dilation = attributes.get<AxisList>("dilation"),
      .before = attributes.get<AxisList>("before"),
      .is_guarded = attributes.get<bool>("is_guarded"),
      .has_transposed_filters = is_transposed};
  if (is_last) {
    const auto merged = attributes.get<std::int64_t>("merged");
    found.groups /= merged;
    found.channels_last = {result == 0 ? tensors[1].shape[-2] : tensors[0].shape[-1] / found.groups,
                           call.operands[1].shape[-1] / found.groups, merged};
  }
  return found;
}

Matmul results_as_matmul(const Convolution& c) {
  const bool gives_x = c.pass == Convolution::Pass::input_gradient;
  const std::int64_t channels = gives_x ? c.channels : c.outputs;
  const std::int64_t positions = (gives_x ? c.lengths : c.places).count();
  Matmul matmul = {.dtype = c.result_dtype(),
                   .precision = Precision::full,
                   .batch = c.channels_last ? Shape{} : Shape{c.batch},
                   .m = c.channels_last ? c.batch * positions : channels,
                   .n = c.channels_last ? channels : positions,
                   .k = (gives_x ? c.outputs : c.channels) / c.groups * c.kernel.count(),
                   .a = {},
                   .b = {}};
  if (c.pass == Convolution::Pass::weight_gradient)
    matmul.k = std::exchange(matmul.m, matmul.k / c.channels_last.value().merged);
  return matmul;
}

}  // namespace muricea
