#pragma once

#include <map>
#include <string>
#include <vector>

#include "muricea/bench/workloads/vision/reference_images.h"

namespace bench::reference {

/// The network of models/resnet.h, for one picture.
struct ResNet {
  /// Reads the values that the module's Variables have now.
  ResNet(const muricea::nn::Module& module, muricea::nn::Mode mode);

  /// In training mode, the norms take their statistics from this picture alone.
  std::vector<double> logits(const Image& picture) const;

  std::map<std::string, Image> variables;
  muricea::nn::Mode mode;
};

}  // namespace bench::reference
