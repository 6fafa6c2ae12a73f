// Writes the machine code of single vector instructions, for AVX2 or for AVX-512.
#pragma once

#include <xbyak/xbyak.h>

#include <cstddef>
#include <vector>

#include "muricea/backends/cpu/jit/allocate_registers.h"

namespace muricea::cpu::jit {

/// All values have the same number of lanes, which is as many as a vector has of the widest dtype.
/// A narrower value takes part of a register.
///
/// The code expects the array of the operands' pointers in rdi, the position along the row in rcx,
/// and its slots at rsp. It changes rax, k1 and the last vector register.
class Assembler : public Xbyak::CodeGenerator {
 public:
  Assembler(std::size_t most_bytes, std::vector<Operand> operands, int vector_bytes, int lanes);

  /// The number of vector registers that are left for values.
  static int registers_for(int vector_bytes) { return vector_bytes == 64 ? 31 : 15; }

  /// Moves the first few pointers into registers, having saved those.
  void load_pointers();
  void restore_registers();
  void advance_pointers_by_a_row();

  /// Fills the slot of a constant or a uniform operand.
  void set_up(const Instruction& instruction, int slot);
  /// Each store of the body writes this many points: all lanes, or only the first.
  void emit(const LoopBody& body, int stored_points);

 private:
  bool has_avx512() const { return vector_bytes_ == 64; }
  Xbyak::Xmm vector(int number, DType dtype) const;
  Xbyak::Xmm spare(DType dtype) const { return vector(registers_for(vector_bytes_), dtype); }
  Xbyak::Address in_memory(int pointer) const { return qword[rdi + sizeof(void*) * pointer]; }
  Xbyak::Address address(const Place& place);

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
  };
  std::vector<Pointer> pointers_;
  /// The pointer that is in rax.
  int latest_ = kNoSource;
};

}  // namespace muricea::cpu::jit
