#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/map_loops.h"

#define MURICEA_QUOTE(name) #name
#define MURICEA_NAME_OF(macro) MURICEA_QUOTE(macro)

namespace muricea::cpu {

// The table is constant-initialised, because no code for an instruction set may run until the
// processor is known to support it.
extern "C" constinit const KernelSet MURICEA_ENTRY = {
    .name = MURICEA_NAME_OF(MURICEA_INSTRUCTION_SET),
    .vector_bytes = sizeof(PacketOf<float>),
    .has_native_loops = kVectorBytes > 16,
    .map = find_map,
    .reduce = find_reduce,
    .wide_sum = find_wide_sum,
    .blockwise_sum = find_blockwise_sum,
    .gemm = find_gemm,
    .small_gemm = find_small_gemm,
    .softmax = find_softmax,
    .is_framed = is_framed,
    .philox = find_philox,
    .cast = find_cast,
    .load = find_load,
    .store = find_store,
    .gather = find_gather,
    .transpose = find_transpose,
    .runs = find_runs,
    .spread = find_spread,
    .pattern = find_pattern,
    .within = within_loop,
    .bins = find_bins,
    .network = find_network,
    .pair = find_pair,
    .scan = find_scan,
    .scatter = find_scatter,
    .wide_scatter = find_wide_scatter,
};

}  // namespace muricea::cpu
