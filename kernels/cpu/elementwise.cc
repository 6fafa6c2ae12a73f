#include <array>
#include <utility>

#include "muricea/kernels/cpu/forms.h"
#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/map_loops.h"

namespace muricea::cpu {
namespace {

// Whether the graph builders can ever give the op operands that it reads as T.
template <class T>
constexpr bool takes(Opcode opcode) {
  const DType dtype = dtype_of<T>;
  return is_in(info(opcode).domain, dtype) &&
         argument_dtype(opcode, operand_dtype(opcode, dtype)) == dtype;
}

template <Opcode Op, class T>
constexpr bool kHasPacketForm = requires { PacketForm<Op, T>::kExists; };

template <Opcode Op, class T>
constexpr bool kIsFramed = kHasPacketForm<Op, T> && info(Op).arity == 1;

template <Opcode Op, class T>
constexpr MapLoop loop_for() {
  using Form = ScalarForm<Op>;
  static_assert(std::is_empty_v<Form>, "the op needs a line in forms.h");
  if constexpr (!takes<T>(Op)) {
    return nullptr;
  } else if constexpr (kIsFramed<Op, T>) {
    return framed_loop<PacketForm<Op, T>, T>;
  } else if constexpr (kHasPacketForm<Op, T>) {
    return binary_packet_loop<PacketForm<Op, T>, T>;
  } else if constexpr (info(Op).arity == 1) {
    return scalar_loop<Form, T>;
  } else if constexpr (info(Op).arity == 2) {
    return scalar_loop<Form, T, T>;
  } else if constexpr (info(Op).rule == TypeRule::selection) {
    return scalar_loop<Form, Computed<boolean>, T, T>;
  } else {
    return scalar_loop<Form, T, T, T>;
  }
}

template <class T, std::size_t... Op>
constexpr std::array<MapLoop, sizeof...(Op)> loops_for(std::index_sequence<Op...> /*opcodes*/) {
  return {loop_for<static_cast<Opcode>(Op), T>()...};
}

template <class T, std::size_t... Op>
constexpr std::array<bool, sizeof...(Op)> framed_forms(std::index_sequence<Op...> /*opcodes*/) {
  return {kIsFramed<static_cast<Opcode>(Op), T>...};
}

}  // namespace

bool is_framed(Opcode opcode, DType operands) {
  return visit_computed(operands, [opcode]<class T>() {
    return framed_forms<T>(
        std::make_index_sequence<kOpcodes.size()>())[static_cast<std::size_t>(opcode)];
  });
}

MapLoop find_map(Opcode opcode, DType operands) {
  const auto loop = [opcode]<class T>() {
    static constexpr auto kLoops = loops_for<T>(std::make_index_sequence<kOpcodes.size()>());
    return kLoops[static_cast<std::size_t>(opcode)];
  };
  return argument_dtype(opcode, operands) == u64 ? loop.operator()<std::uint64_t>()
                                                 : visit_computed(operands, loop);
}

}  // namespace muricea::cpu
