// Writes slices in place (vm/ir/overwrite.h).
#include <numeric>

#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/vm/ir/overwrite.h"

namespace muricea::cuda {
namespace {

LineLaunches overwrite_launches(const OpCall& call, int /*multiprocessors*/) {
  const SliceWrites writes(call);
  const std::int64_t word_bytes =
      std::gcd(std::gcd(writes.bytes, writes.pitch), std::int64_t{kOperandAlignment});
  const std::int64_t length = writes.bytes / word_bytes;
  const std::int64_t words = writes.outer * writes.count * length;
  const auto bind = [=](const Operands& x) {
    return ArgumentWords{word(x.outputs[0]),
                         word(x.inputs[1]),
                         word(x.inputs[2]),
                         word(guard_among(x.inputs)),
                         words,
                         length,
                         writes.count,
                         writes.pitch / word_bytes,
                         writes.size};
  };
  return {.method = "in place",
          .launches = {
              {instantiation({"lines/overwrite", "OverwriteArguments", std::to_string(word_bytes)}),
               ceil_divide<std::int64_t>(words, kLineThreads), bind, /*overlaps=*/true}}};
}

const Registered<OpTemplate> kOverwrite({"overwrite", overwrite_launches});

}  // namespace
}  // namespace muricea::cuda
