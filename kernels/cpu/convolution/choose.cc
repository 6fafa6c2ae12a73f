#include "muricea/kernels/cpu/convolution/loops.h"

// NOLINTBEGIN(readability-identifier-naming): named by the build, for each instruction set
extern "C" const muricea::cpu::ConvolutionTable muricea_baseline_convolution;
extern "C" const muricea::cpu::ConvolutionTable muricea_avx2_convolution;
extern "C" const muricea::cpu::ConvolutionTable muricea_avx512_convolution;
// NOLINTEND(readability-identifier-naming)

namespace muricea::cpu {

const ConvolutionTable& convolution_table([[maybe_unused]] int vector_bytes) {
#ifdef __x86_64__
  if (vector_bytes == 64) return muricea_avx512_convolution;
  if (vector_bytes == 32) return muricea_avx2_convolution;
#endif
  return muricea_baseline_convolution;
}

}  // namespace muricea::cpu
