#include "muricea/backends/cpu/jit/assembler.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/dtype_rules.h"

namespace muricea::cpu::jit {
namespace {

using Xbyak::Xmm;

constexpr std::array kPointerRegisters = {
    Xbyak::Operand::R8,  Xbyak::Operand::R9,  Xbyak::Operand::R10,
    Xbyak::Operand::R11, Xbyak::Operand::RBX, Xbyak::Operand::R12,
    Xbyak::Operand::R13, Xbyak::Operand::R14, Xbyak::Operand::R15};

int bytes_of(DType dtype) { return static_cast<int>(size_of(dtype)); }

}  // namespace

Assembler::Assembler(std::size_t most_bytes, std::vector<Operand> operands, int vector_bytes,
                     int lanes)
    : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE),
      operands_(std::move(operands)),
      vector_bytes_(vector_bytes),
      lanes_(lanes) {
  const auto* next = kPointerRegisters.begin();
  for (const Operand& operand : operands_) {
    if (operand.pointer < std::ssize(pointers_)) continue;
    const bool is_held = operand.layout != Operand::uniform && next != kPointerRegisters.end();
    pointers_.push_back(
        {is_held ? Xbyak::Reg64(*next++) : rax, operand.pitch * bytes_of(operand.dtype)});
  }
}

void Assembler::load_pointers() {
  for (int i = 0; i < std::ssize(pointers_); ++i) {
    if (pointers_[i].place == rax) continue;
    push(pointers_[i].place);
    mov(pointers_[i].place, in_memory(i));
  }
}

void Assembler::restore_registers() {
  for (const Pointer& pointer : std::views::reverse(pointers_)) {
    if (pointer.place != rax) pop(pointer.place);
  }
}

void Assembler::advance_pointers_by_a_row() {
  std::int64_t in_rax = 0;
  for (int i = 0; i < std::ssize(pointers_); ++i) {
    const auto& [place, bytes] = pointers_[i];
    if (bytes == 0) continue;
    if (std::exchange(in_rax, bytes) != bytes) mov(rax, bytes);
    place == rax ? add(in_memory(i), rax) : add(place, rax);
  }
}

void Assembler::set_up(const Instruction& instruction, int slot) {
  const Xbyak::Address target = address({Place::on_stack, slot});
  const bool is_constant = instruction.mnemonic == Mnemonic::constant;
  if (is_constant) {
    mov(rax, instruction.number);
    mov(target, rax);
  } else {
    mov(rax, in_memory(operands_[instruction.number].pointer));
  }
  const Xmm all = spare(instruction.dtype);
  const Xbyak::Address source = is_constant ? target : ptr[rax];
  instruction.dtype == f64 ? vpbroadcastq(all, source) : vpbroadcastd(all, source);
  vmovups(target, all);
}

Xmm Assembler::vector(int number, DType dtype) const {
  const int bytes = lanes_ * bytes_of(dtype);
  return {bytes == 64   ? Xbyak::Operand::ZMM
          : bytes == 32 ? Xbyak::Operand::YMM
                        : Xbyak::Operand::XMM,
          number};
}

Xbyak::Address Assembler::address(const Place& place) {
  if (place.kind == Place::on_stack)
    return ptr[rsp + static_cast<std::size_t>(place.number) * vector_bytes_];
  const Operand& operand = operands_[place.number];
  const Xbyak::Reg64& row = pointers_[operand.pointer].place;
  if (row == rax && std::exchange(latest_, operand.pointer) != operand.pointer)
    mov(rax, in_memory(operand.pointer));
  const Xbyak::RegExp first = row + static_cast<std::size_t>(operand.offset);
  if (operand.layout == Operand::per_row) return ptr[first];
  const int size = bytes_of(operand.dtype);
  return ptr[first + rcx * size + static_cast<std::size_t>(place.vector) * lanes_ * size];
}

void Assembler::emit(const LoopBody& body, int stored_points) {
  latest_ = kNoSource;
  for (const PlacedInstruction& placed : body.instructions) {
    const auto& [instruction, result, sources] = placed;
    const auto in = [&placed, this](const Place& place) {
      return vector(place.kind == Place::in_register ? place.number : 0, placed.instruction.dtype);
    };
    const Xmm to = in(result);
    const Xmm a = in(sources[0]);
    const auto by = static_cast<std::uint8_t>(instruction.number);
    switch (instruction.mnemonic) {
      case Mnemonic::load:
      case Mnemonic::broadcast: emit_load(instruction, to); break;
      case Mnemonic::store: emit_store(instruction, a, stored_points); break;
      case Mnemonic::move: emit_move(placed); break;
      case Mnemonic::sqrt: instruction.dtype == f64 ? vsqrtpd(to, a) : vsqrtps(to, a); break;
      case Mnemonic::convert:
        emit_conversion(static_cast<DType>(instruction.number), instruction.dtype, a.getIdx(),
                        to.getIdx());
        break;
      case Mnemonic::widen_mask: vpmovsxdq(to, vector(a.getIdx(), i32)); break;
      case Mnemonic::shift_left: vpslld(to, a, by); break;
      case Mnemonic::shift_right: vpsrld(to, a, by); break;
      case Mnemonic::shift_right_signed: vpsrad(to, a, by); break;
      case Mnemonic::select: emit_select(placed); break;
      default:
        sources[1].kind == Place::in_register
            ? emit_binary(instruction, to, a, in(sources[1]))
            : emit_binary(instruction, to, a, address(sources[1]));
    }
  }
}

void Assembler::emit_binary(const Instruction& instruction, const Xmm& to, const Xmm& a,
                            const Xbyak::Operand& b) {
  const bool wide = instruction.dtype == f64;
  const bool exact = instruction.dtype == i32;
  switch (instruction.mnemonic) {
    case Mnemonic::add:
      return exact ? vpaddd(to, a, b) : wide ? vaddpd(to, a, b) : vaddps(to, a, b);
    case Mnemonic::subtract:
      return exact ? vpsubd(to, a, b) : wide ? vsubpd(to, a, b) : vsubps(to, a, b);
    case Mnemonic::multiply:
      return exact ? vpmulld(to, a, b) : wide ? vmulpd(to, a, b) : vmulps(to, a, b);
    case Mnemonic::divide: return wide ? vdivpd(to, a, b) : vdivps(to, a, b);
    case Mnemonic::max:
      return exact ? vpmaxsd(to, a, b) : wide ? vmaxpd(to, a, b) : vmaxps(to, a, b);
    case Mnemonic::min:
      return exact ? vpminsd(to, a, b) : wide ? vminpd(to, a, b) : vminps(to, a, b);
    case Mnemonic::bit_and: return vandps(to, a, b);
    case Mnemonic::bit_or: return vorps(to, a, b);
    case Mnemonic::bit_xor: return vxorps(to, a, b);
    default: return emit_comparison(instruction, to, a, b);
  }
}

// AVX-512 compares into a register of bits, which is expanded to the same mask as AVX2 gives.
void Assembler::emit_comparison(const Instruction& instruction, const Xmm& to, const Xmm& a,
                                const Xbyak::Operand& b) {
  const auto compare_into = [&](const auto& target) {
    const auto predicate = static_cast<std::uint8_t>(instruction.number);
    if (instruction.mnemonic == Mnemonic::equal) return vpcmpeqd(target, a, b);
    if (instruction.mnemonic == Mnemonic::greater) return vpcmpgtd(target, a, b);
    instruction.dtype == f64 ? vcmppd(target, a, b, predicate) : vcmpps(target, a, b, predicate);
  };
  if (!has_avx512()) return compare_into(to);
  compare_into(k1);
  instruction.dtype == f64 ? vpmovm2q(to, k1) : vpmovm2d(to, k1);
}

void Assembler::emit_select(const PlacedInstruction& placed) {
  const auto in = [&](const Place& place) {
    return vector(place.number, placed.instruction.dtype);
  };
  const auto& [mask, if_set, if_clear] = placed.sources;
  if (!has_avx512()) return vblendvps(in(placed.result), in(if_clear), in(if_set), in(mask));
  vpmovd2m(k1, in(mask));
  vblendmps(in(placed.result) | k1, in(if_clear), in(if_set));
}

void Assembler::emit_move(const PlacedInstruction& placed) {
  const DType dtype = placed.instruction.dtype;
  if (placed.result.kind == Place::in_register) {
    vmovups(vector(placed.result.number, dtype), address(placed.sources[0]));
  } else {
    vmovups(address(placed.result), vector(placed.sources[0].number, dtype));
  }
}

void Assembler::emit_conversion(DType from, DType to, int source, int result) {
  constexpr std::uint8_t kToNearestEven = 0;
  const Xmm x = vector(source, from);
  const Xmm y = vector(result, to);
  if (to == f64) return from == f32 ? vcvtps2pd(y, x) : vcvtdq2pd(y, x);
  if (to == f32)
    return from == f64 ? vcvtpd2ps(y, x) : from == f16 ? vcvtph2ps(y, x) : vcvtdq2ps(y, x);
  if (to == f16) return vcvtps2ph(y, x, kToNearestEven);
  if (has_avx512()) return to == u8 ? vpmovdb(y, x) : vpmovdw(y, x);
  // AVX2 packs only within each half of a register.
  if (x.isYMM()) vextracti128(spare(u16), Xbyak::Ymm(source), 1);
  vpackusdw(y, Xmm(source), spare(u16));
  if (to == u8) vpackuswb(y, y, y);
}

void Assembler::emit_load(const Instruction& instruction, const Xmm& to) {
  const auto operand = static_cast<int>(instruction.number);
  const DType dtype = operands_[operand].dtype;
  const Xbyak::Address source = address({Place::in_operand, operand, instruction.vector});
  const auto extend = [&](const Xbyak::Operand& narrow) {
    if (dtype == f16) return vcvtph2ps(to, narrow);
    if (size_of(dtype) == 2) return dtype == i16 ? vpmovsxwd(to, narrow) : vpmovzxwd(to, narrow);
    dtype == i8 ? vpmovsxbd(to, narrow) : vpmovzxbd(to, narrow);
  };
  if (instruction.mnemonic == Mnemonic::load) return extend(source);
  if (!is_narrow(dtype)) return dtype == f64 ? vpbroadcastq(to, source) : vpbroadcastd(to, source);
  size_of(dtype) == 2 ? vpbroadcastw(spare(dtype), source) : vpbroadcastb(spare(dtype), source);
  extend(spare(dtype));
}

void Assembler::emit_store(const Instruction& instruction, const Xmm& from, int points) {
  const Xbyak::Address target =
      address({Place::in_operand, static_cast<int>(instruction.number), instruction.vector});
  const Xmm low(from.getIdx());
  switch (points * bytes_of(instruction.dtype)) {
    case 1: return vpextrb(target, low, 0);
    case 2: return vpextrw(target, low, 0);
    case 4: return vmovss(target, low);
    case 8: return vmovsd(target, low);
    default: return vmovups(target, from);
  }
}

}  // namespace muricea::cpu::jit
