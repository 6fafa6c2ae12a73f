// Writes the machine code of single vector instructions, for AVX2 or for AVX-512.
#pragma once

#include <xbyak/xbyak.h>

#include <cstddef>
#include <vector>

#include "muricea/backends/cpu/jit/allocate_registers.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"

namespace muricea::cpu::jit {

/// All values have the same number of lanes, which is as many as a vector has of the widest dtype.
/// A narrower value takes part of a register.
///
/// The code expects the array of the operands' pointers in rdi, the position along the row in rcx,
/// and its slots at rsp. It changes rax, k1 and the last vector register.
class Assembler : public Xbyak::CodeGenerator {
 public:
  Assembler(std::size_t most_bytes, std::vector<Operand> operands, int vector_bytes, int lanes);

  /// Code for this many instructions and operands has no more bytes than this. The pages that it
  /// does not reach cost nothing.
  static std::size_t most_bytes_for(std::size_t count) { return 40 * (16 + count); }
  /// The number of vector registers that are left for values.
  static int registers_for(int vector_bytes) { return vector_bytes == 64 ? 31 : 15; }

  /// This many pointers are held in registers.
  static constexpr int kHeldPointers = 9;

  /// Begins a LoopFunction. It moves the first few pointers into registers, makes room for the
  /// slots, and fills those of the constants and the uniform operands.
  void begin_function(const Instructions& instructions, int slots);
  /// Ends it, and makes the memory executable.
  LoopFunction* end_function();

  void advance_pointers_by_a_row();
  /// These two are for pointers that are all held in registers. The second goes to the next row
  /// from wherever the first has left them.
  void advance_pointers_by_a_run();
  void restart_pointers_at_the_next_row();

  /// Running sums take the last of the registers for values.
  void clear_sum(int number);
  void add_sum(int number, int other);
  /// Writes the total of a running sum's first `points` lanes, which are all or one.
  void write_sum(int number, const LoopSource::SumOfProducts& sum, int points);
  void prefetch(int operand);

  /// Each store of the body writes this many points: all lanes, or only the first.
  void emit(const LoopBody& body, int stored_points);

 private:
  bool has_avx512() const { return vector_bytes_ == 64; }
  Xbyak::Xmm vector(int number, DType dtype) const;
  Xbyak::Xmm spare(DType dtype) const { return vector(registers_for(vector_bytes_), dtype); }
  Xbyak::Xmm running_sum(std::int64_t number) const {
    return vector(registers_for(vector_bytes_) - 1 - static_cast<int>(number), f32);
  }
  Xbyak::Address in_memory(int pointer) const { return qword[rdi + sizeof(void*) * pointer]; }
  Xbyak::Address address(const Place& place);

  void set_up(const Instruction& instruction, int slot);
  void add_bytes(const Xbyak::Operand& pointer, std::int64_t bytes);
  void emit_upper_half(const Xbyak::Xmm& to, int source);
  void emit_multiply_add(const PlacedInstruction& placed, const Xbyak::Operand& b);
  void emit_binary(const Instruction& instruction, const Xbyak::Xmm& to, const Xbyak::Xmm& a,
                   const Xbyak::Operand& b);
  void emit_comparison(const Instruction& instruction, const Xbyak::Xmm& to, const Xbyak::Xmm& a,
                       const Xbyak::Operand& b);
  void emit_select(const PlacedInstruction& placed);
  void emit_move(const PlacedInstruction& placed);
  void emit_conversion(DType from, DType to, int source, int result);
  void emit_load(const Instruction& instruction, const Xbyak::Xmm& to);
  void emit_store(const Instruction& instruction, const Xbyak::Xmm& from, int points);

  std::vector<Operand> operands_;
  int vector_bytes_;
  int lanes_;
  struct Pointer {
    /// The register that holds it, or rax if it has to be loaded.
    Xbyak::Reg64 place;
    std::int64_t pitch_bytes;
    std::int64_t run_bytes;
  };
  std::vector<Pointer> pointers_;
  /// The pointer that is in rax, or the operand whose table row is.
  int latest_ = kNoSource;
  int latest_row_ = kNoSource;
};

/// Makes a loop of the class `Code`. Returns null if the system gives the process no executable
/// memory.
template <class Code, class... Arguments>
std::shared_ptr<const NativeLoop> assemble(const Arguments&... arguments) try {
  return std::make_shared<Code>(arguments...);
} catch (const Xbyak::Error& error) {
  if (error != Xbyak::ERR_CANT_PROTECT && error != Xbyak::ERR_CANT_ALLOC)
    fail<InternalError>("a native loop cannot be assembled: {}", error.what());
  return nullptr;
}

}  // namespace muricea::cpu::jit
