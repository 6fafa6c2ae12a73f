#include "muricea/kernels/cpu/kernel_set.h"

// NOLINTBEGIN(readability-identifier-naming): named by the build, for each instruction set
extern "C" const muricea::cpu::KernelSet muricea_baseline_kernels;
extern "C" const muricea::cpu::KernelSet muricea_avx2_kernels;
// NOLINTEND(readability-identifier-naming)

namespace muricea::cpu {

std::vector<const KernelSet*> usable_kernel_sets() {
  std::vector<const KernelSet*> sets = {&muricea_baseline_kernels};
#ifdef __x86_64__
  __builtin_cpu_init();  // this may run before the runtime's own constructors
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(&muricea_avx2_kernels);
  }
#endif
  return sets;
}

}  // namespace muricea::cpu
