#include "muricea/vm/ir/convolution.h"

#include <string>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

std::optional<Convolution> convolution_in(const OpCall& call) {
  if (call.name != "convolution") return std::nullopt;
  const Attributes& attributes = call.attributes;
  const auto& gives = attributes.get<std::string>("gives");
  const int result = gives == "input" ? 0 : gives == "weight" ? 1 : 2;
  std::vector<TensorType> tensors = call.operands;
  tensors.insert(tensors.begin() + result, call.results[0]);
  const auto spatial = [&tensors](int i) {
    return sub_shape(tensors[i].shape, 2, tensors[i].shape.rank());
  };
  using enum Convolution::Pass;
  return Convolution{.pass = result == 0   ? input_gradient
                             : result == 1 ? weight_gradient
                                           : output,
                     .dtype = call.operands[0].dtype,
                     .batch = tensors[0].shape[0],
                     .channels = tensors[0].shape[1],
                     .outputs = tensors[1].shape[0],
                     .groups = attributes.get<std::int64_t>("groups"),
                     .lengths = spatial(0),
                     .kernel = spatial(1),
                     .places = spatial(2),
                     .stride = attributes.get<AxisList>("stride"),
                     .dilation = attributes.get<AxisList>("dilation"),
                     .before = attributes.get<AxisList>("before"),
                     .is_guarded = attributes.get<bool>("is_guarded")};
}

Matmul results_as_matmul(const Convolution& convolution) {
  const bool gives_y = convolution.pass == Convolution::Pass::output;
  const std::int64_t summed = gives_y ? convolution.channels : convolution.outputs;
  return {.dtype = convolution.result_dtype(),
          .precision = Precision::full,
          .batch = convolution.batch,
          .m = gives_y ? convolution.outputs : convolution.channels,
          .n = (gives_y ? convolution.places : convolution.lengths).count(),
          .k = summed / convolution.groups * convolution.kernel.count(),
          .a = {},
          .b = {}};
}

}  // namespace muricea
