#include "muricea/backends/cpu/jit/assembler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/dtype_rules.h"

namespace muricea::cpu::jit {
namespace {

using Xbyak::Xmm;

constexpr std::array<int, Assembler::kHeldPointers> kPointerRegisters = {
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
    const int size = bytes_of(operand.dtype);
    pointers_.push_back(
        {is_held ? Xbyak::Reg64(*next++) : rax, operand.pitch * size, operand.run_pitch * size});
  }
}

void Assembler::begin_function(const Instructions& instructions, int slots) {
  endbr64();
  for (int i = 0; i < std::ssize(pointers_); ++i) {
    if (pointers_[i].place == rax) continue;
    push(pointers_[i].place);
    mov(pointers_[i].place, in_memory(i));
  }
  push(rbp);
  mov(rbp, rsp);
  sub(rsp, slots * vector_bytes_);
  and_(rsp, -vector_bytes_);
  for (int i = 0; i < std::ssize(instructions); ++i) {
    if (is_set_up(instructions[i])) set_up(instructions[i], i);
  }
}

LoopFunction* Assembler::end_function() {
  leave();
  for (const Pointer& pointer : std::views::reverse(pointers_)) {
    if (pointer.place != rax) pop(pointer.place);
  }
  vzeroupper();
  ret();
  // The memory is never writable and executable at once.
  setProtectModeRE();
  return getCode<LoopFunction*>();
}

void Assembler::add_bytes(const Xbyak::Operand& pointer, std::int64_t bytes) {
  if (bytes == 0) return;
  if (std::in_range<std::int32_t>(bytes)) return add(pointer, static_cast<std::uint32_t>(bytes));
  mov(rax, bytes);
  add(pointer, rax);
}

void Assembler::advance_pointers_by_a_row() {
  for (int i = 0; i < std::ssize(pointers_); ++i) {
    const Pointer& pointer = pointers_[i];
    pointer.place == rax ? add_bytes(in_memory(i), pointer.pitch_bytes)
                         : add_bytes(pointer.place, pointer.pitch_bytes);
  }
}

void Assembler::advance_pointers_by_a_run() {
  for (const Pointer& pointer : pointers_) add_bytes(pointer.place, pointer.run_bytes);
}

void Assembler::restart_pointers_at_the_next_row() {
  for (int i = 0; i < std::ssize(pointers_); ++i) {
    add_bytes(in_memory(i), pointers_[i].pitch_bytes);
    mov(pointers_[i].place, in_memory(i));
  }
}

void Assembler::clear_sum(int number) {
  const Xmm sum = running_sum(number);
  vxorps(sum, sum, sum);
}

void Assembler::add_sum(int number, int other) {
  vaddps(running_sum(number), running_sum(number), running_sum(other));
}

// Each step adds the upper half of the lanes that are left to the lower.
void Assembler::write_sum(int number, const LoopSource::SumOfProducts& sum, int points) {
  const Xmm total(running_sum(number).getIdx());
  const Xmm upper(spare(f32).getIdx());
  if (points == 16) {
    const Xbyak::Ymm wide_total(total.getIdx());
    const Xbyak::Ymm wide_upper(upper.getIdx());
    vextractf32x8(wide_upper, Xbyak::Zmm(total.getIdx()), 1);
    vaddps(wide_total, wide_total, wide_upper);
  }
  if (points > 1) {
    emit_upper_half(upper, total.getIdx());
    vaddps(total, total, upper);
    vunpckhpd(upper, total, total);
    vaddps(total, total, upper);
    vmovshdup(upper, total);
    vaddss(total, total, upper);
  }
  const Xbyak::Address target = address({Place::in_operand, sum.operand});
  if (sum.adds) vaddss(total, total, target);
  vmovss(target, total);
}

void Assembler::prefetch(int operand) { prefetcht0(address({Place::in_operand, operand})); }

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
  if (operand.table_row) {
    if (std::exchange(latest_row_, *operand.table_row) != *operand.table_row) {
      const Operand& number = operands_[latest_row_];
      movzx(eax, word[pointers_[number.pointer].place + static_cast<std::size_t>(number.offset)]);
      shl(eax, std::countr_zero(unsigned{Operand::kTableRowBytes}));
    }
    return ptr[first + rax];
  }
  if (operand.layout != Operand::consecutive) return ptr[first];
  const int size = bytes_of(operand.dtype);
  return ptr[first + rcx * size + static_cast<std::size_t>(place.vector) * lanes_ * size];
}

void Assembler::emit(const LoopBody& body, int stored_points) {
  latest_ = latest_row_ = kNoSource;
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
      case Mnemonic::broadcast_half: {
        const Xbyak::Ymm both(to.getIdx());
        const Xbyak::Address half =
            address({Place::in_operand, static_cast<int>(instruction.number)});
        has_avx512() ? vbroadcastf32x4(both, half) : vbroadcastf128(both, half);
        break;
      }
      case Mnemonic::upper_half: emit_upper_half(to, a.getIdx()); break;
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
      case Mnemonic::multiply_add:
        sources[1].kind == Place::in_register ? emit_multiply_add(placed, in(sources[1]))
                                              : emit_multiply_add(placed, address(sources[1]));
        break;
      default:
        sources[1].kind == Place::in_register
            ? emit_binary(instruction, to, a, in(sources[1]))
            : emit_binary(instruction, to, a, address(sources[1]));
    }
  }
}

void Assembler::emit_upper_half(const Xmm& to, int source) {
  has_avx512() ? vextractf32x4(to, Xbyak::Ymm(source), 1) : vextractf128(to, Xbyak::Ymm(source), 1);
}

void Assembler::emit_multiply_add(const PlacedInstruction& placed, const Xbyak::Operand& b) {
  const Xmm to = vector(placed.result.number, f32);
  const Xmm a = vector(placed.sources[0].number, f32);
  const Xmm c = vector(placed.sources[2].number, f32);
  if (to == a) return vfmadd132ps(to, c, b);
  if (!b.isMEM() && to.getIdx() == b.getIdx()) return vfmadd132ps(to, c, a);
  if (to != c) vmovaps(to, c);
  vfmadd231ps(to, a, b);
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
    case Mnemonic::shift_left_by: return vpsllvd(to, a, b);
    case Mnemonic::shift_right_by: return vpsrlvd(to, a, b);
    case Mnemonic::shift_right_signed_by: return vpsravd(to, a, b);
    case Mnemonic::permute:
      return vpermps(Xbyak::Ymm(to.getIdx(), to.getKind(), to.getBit()),
                     Xbyak::Ymm(a.getIdx(), a.getKind(), a.getBit()), b);
    case Mnemonic::shuffle_bytes: return vpshufb(to, a, b);
    case Mnemonic::interleave_low: return vpunpcklbw(to, a, b);
    case Mnemonic::interleave_high: return vpunpckhbw(to, a, b);
    case Mnemonic::accumulate: return vfmadd231ps(running_sum(instruction.number), a, b);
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
  // The shift that follows drops the upper copy in each lane.
  if (dtype == bf16) return vpbroadcastw(to, source);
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
