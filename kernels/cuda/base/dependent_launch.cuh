// Programmatic dependent launch. From sm_90 on, a generated kernel is launched while the one before
// it is still ending, which hides part of what a launch costs.
#pragma once

namespace mu {

/// Returns when the kernels before this one have ended. Every generated kernel calls it before
/// it loads or stores anything.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/// Lets the next kernel be launched, once every block has called this or has ended. That kernel
/// must not use the read-only cache to read what this one writes.
__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace mu
