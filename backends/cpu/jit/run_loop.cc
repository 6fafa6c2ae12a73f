#include "muricea/backends/cpu/jit/run_loop.h"

#include <algorithm>

#include "muricea/backends/cpu/jit/assembler.h"

namespace muricea::cpu::jit {
namespace {

static_assert(kMostRunPointers <= Assembler::kHeldPointers);

struct RunBody {
  RunBody(const RunSource& source, int vector_bytes)
      : sums(running_sums(source)),
        instructions(select_instructions(source)),
        placed(allocate_registers(
            instructions, source.operands,
            Assembler::registers_for(vector_bytes) - static_cast<int>(sums.size()))) {}

  std::vector<LoopSource::SumOfProducts> sums;
  Instructions instructions;
  LoopBody placed;
};

// The rows come in rsi, and the runs in rdx. The pointers move, so the position in rcx stays 0.
class RunCode final : public NativeLoop, private Assembler {
 public:
  RunCode(const RunSource& source, const RunBody& body, int vector_bytes)
      : Assembler(most_bytes_for(2 * source.operands.size() + body.instructions.size() +
                                 body.placed.instructions.size()),
                  source.operands, vector_bytes, source.lanes) {
    // One more slot keeps the number of runs.
    begin_function(body.instructions, body.placed.slots + 1);
    const Xbyak::Address runs = qword[rsp + std::size_t{1} * body.placed.slots * vector_bytes];
    mov(runs, rdx);
    xor_(ecx, ecx);

    const Xbyak::Label next_row = L();
    for (int i = 0; i < std::ssize(body.sums); ++i) clear_sum(i);
    mov(rdx, runs);
    align(32);
    const Xbyak::Label next_run = L();
    for (const int operand : source.prefetched) prefetch(operand);
    emit(body.placed, source.points);
    advance_pointers_by_a_run();
    dec(rdx);
    jg(next_run, T_NEAR);

    write_sums(body.sums, source.points);
    restart_pointers_at_the_next_row();
    dec(rsi);
    jg(next_row, T_NEAR);
    run = end_function();
  }

 private:
  // An operand's first chain takes in the others.
  void write_sums(const std::vector<LoopSource::SumOfProducts>& sums, int points) {
    for (auto i = static_cast<int>(sums.size()) - 1; i >= 0; --i) {
      const auto first = static_cast<int>(
          std::ranges::find(sums, sums[i].operand, &LoopSource::SumOfProducts::operand) -
          sums.begin());
      first < i ? add_sum(first, i) : write_sum(i, sums[i], points);
    }
  }
};

}  // namespace

std::shared_ptr<const NativeLoop> compile_runs(const RunSource& source, int vector_bytes) {
  return assemble<RunCode>(source, RunBody(source, vector_bytes), vector_bytes);
}

}  // namespace muricea::cpu::jit
