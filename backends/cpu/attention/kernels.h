// Attention's two kernels. Each takes a block of queries through the keys that it sees, tile by
// tile, so the scores never leave the cache. The blocks and the order of all sums depend on the
// shapes alone, so results do not depend on the number of threads.
#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/kernel.h"

namespace muricea::cpu {

std::unique_ptr<Kernel> forward_attention_kernel(const Attention& attention,
                                                 const KernelSet& kernels, int threads);
std::unique_ptr<Kernel> backward_attention_kernel(const Attention& attention,
                                                  const KernelSet& kernels, int threads);

inline std::unique_ptr<Kernel> attention_kernel(const Attention& attention,
                                                const KernelSet& kernels, int threads) {
  return std::holds_alternative<Attention::Forward>(attention.pass)
             ? forward_attention_kernel(attention, kernels, threads)
             : backward_attention_kernel(attention, kernels, threads);
}

}  // namespace muricea::cpu
