#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/kernels/cpu/kernel_set.h"

// NOLINTBEGIN(readability-identifier-naming): named by the build, for each instruction set
extern "C" const muricea::cpu::KernelSet muricea_baseline_kernels;
extern "C" const muricea::cpu::KernelSet muricea_avx2_kernels;
extern "C" const muricea::cpu::KernelSet muricea_avx512_kernels;
// NOLINTEND(readability-identifier-naming)

namespace muricea::cpu {

std::vector<const KernelSet*> usable_kernel_sets() {
  std::vector<const KernelSet*> sets = {&muricea_baseline_kernels};
#ifdef __x86_64__
  __builtin_cpu_init();  // this may run before the runtime's own constructors
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("f16c")) {
    sets.push_back(&muricea_avx2_kernels);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      sets.push_back(&muricea_avx512_kernels);
    }
  }
#endif
  return sets;
}

const KernelSet& chosen_kernel_set() {
  constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};
  const std::vector<const KernelSet*> sets = usable_kernel_sets();
  const char* setting = std::getenv("MURICEA_INSTRUCTION_SET");
  if (setting == nullptr || *setting == '\0') return *sets.back();
  const auto* const named = std::ranges::find(kNames, setting);
  if (named == kNames.end()) {
    fail<Error>("MURICEA_INSTRUCTION_SET is \"{}\", not one of {}", printable(setting),
                join(kNames, ", "));
  }
  return *sets[std::min(named - kNames.begin(), std::ssize(sets) - 1)];
}

}  // namespace muricea::cpu
