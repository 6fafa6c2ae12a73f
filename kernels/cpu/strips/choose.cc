#include "muricea/kernels/cpu/strips/strips.h"

namespace muricea::cpu {

const StripLoops& strip_loops([[maybe_unused]] int vector_bytes, std::int64_t element_size) {
  const StripTable* table = &muricea_baseline_strips;
#ifdef __x86_64__
  if (vector_bytes == 64) table = &muricea_avx512_strips;
  if (vector_bytes == 32) table = &muricea_avx2_strips;
#endif
  return element_size == sizeof(double) ? table->of_f64 : table->of_f32;
}

}  // namespace muricea::cpu
