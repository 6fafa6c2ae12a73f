#include "muricea/backends/cpu/jit/native_loop.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cpu/jit/assembler.h"

namespace muricea::cpu::jit {
namespace {

// A row is computed several vectors at a time, and then vector by vector. Its last vector overlaps
// the one before it. Only a row that is shorter than a vector is computed point by point.
struct Bodies {
  Bodies(const LoopSource& source, int vector_bytes) : instructions(select_instructions(source)) {
    // A longer body would not fit the processor's cache of decoded instructions.
    constexpr std::ptrdiff_t kLongestBody = 2000;
    const auto allocated = [&](const Instructions& list) {
      return allocate_registers(list, source.operands, Assembler::registers_for(vector_bytes));
    };
    lanes = vector_bytes / (std::ranges::count(instructions, f64, &Instruction::dtype) > 0 ? 8 : 4);
    one_vector = allocated(instructions);
    for (vectors = 4; vectors > 1; vectors /= 2) {
      if (one_vector.spills || vectors * std::ssize(instructions) > kLongestBody) continue;
      several_vectors = allocated(unrolled(instructions, vectors));
      if (!several_vectors.spills) break;
    }
    Instructions single = instructions;
    for (Instruction& each : single) {
      if (each.mnemonic == Mnemonic::load) each.mnemonic = Mnemonic::broadcast;
    }
    one_point = allocated(single);
  }

  std::size_t most_bytes(const LoopSource& source) const {
    return Assembler::most_bytes_for(
        source.operands.size() + instructions.size() + one_point.instructions.size() +
        one_vector.instructions.size() + several_vectors.instructions.size());
  }

  Instructions instructions;
  int lanes;
  int vectors;
  LoopBody several_vectors;
  LoopBody one_vector;
  LoopBody one_point;
};

// Its arguments come in rdi, rsi and rdx, by the System V convention.
class LoopCode final : public NativeLoop, private Assembler {
 public:
  LoopCode(const LoopSource& source, const Bodies& bodies, int vector_bytes)
      : Assembler(bodies.most_bytes(source), source.operands, vector_bytes, bodies.lanes) {
    begin_function(
        bodies.instructions,
        std::max({bodies.several_vectors.slots, bodies.one_vector.slots, bodies.one_point.slots}));
    const Xbyak::Label next_row = L();
    emit_row(bodies);
    advance_pointers_by_a_row();
    dec(rsi);
    jg(next_row, T_NEAR);
    run = end_function();
  }

 private:
  // Repeats the body while the row has room for its points.
  void emit_loop(const LoopBody& body, int points, int stored_points) {
    Xbyak::Label test;
    jmp(test, T_NEAR);
    align(16);
    const Xbyak::Label again = L();
    emit(body, stored_points);
    add(rcx, points);
    L(test);
    lea(rax, ptr[rcx + points]);
    cmp(rax, rdx);
    jle(again, T_NEAR);
  }

  void emit_row(const Bodies& bodies) {
    Xbyak::Label done;
    xor_(ecx, ecx);
    if (bodies.vectors > 1)
      emit_loop(bodies.several_vectors, bodies.vectors * bodies.lanes, bodies.lanes);
    const Xbyak::Label whole_vectors = L();
    emit_loop(bodies.one_vector, bodies.lanes, bodies.lanes);
    cmp(rcx, rdx);
    je(done, T_NEAR);
    mov(rcx, rdx);
    sub(rcx, bodies.lanes);
    jge(whole_vectors, T_NEAR);
    xor_(ecx, ecx);
    emit_loop(bodies.one_point, 1, 1);
    L(done);
  }
};

}  // namespace

std::shared_ptr<const NativeLoop> compile(const LoopSource& source, int vector_bytes) {
  return assemble<LoopCode>(source, Bodies(source, vector_bytes), vector_bytes);
}

}  // namespace muricea::cpu::jit
