#include "muricea/backends/cpu/interpreter/join_calls.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace muricea::cpu {
namespace {

using Calls = std::vector<BlockCall>;
// The call that replaces both a call and the producer of one of its arguments, if there is one.
using Joined = std::optional<BlockCall>;

// Tries `join(producer, call, side)` wherever a call's first or second argument comes from a float
// Map among the last few calls, and has no other reader.
template <class Join>
void join_with_producers(BlockProgram& program, const Join& join) {
  constexpr std::ptrdiff_t kFarthest = 32;
  const std::vector<int> readers = program.count_readers();
  for (Calls* list : program.lists()) {
    for (BlockCall& call : std::exchange(*list, {})) {
      for (int side = 0; side < 2 && call.arguments[side] != kNoRegister; ++side) {
        const auto producer =
            std::ranges::find(list->end() - std::min(kFarthest, std::ssize(*list)), list->end(),
                              call.arguments[side], &BlockCall::result);
        if (producer == list->end() || readers[producer->result] > 1 || producer->ring) continue;
        const auto* map = std::get_if<call::Map>(&producer->what);
        const Joined both = map != nullptr && map->all_of ? join(*producer, call, side) : Joined();
        if (!both) continue;
        call.what = both->what;
        call.arguments = both->arguments;
        list->erase(producer);
        break;
      }
      list->push_back(std::move(call));
    }
  }
}

bool join_ring(Calls& earlier, const BlockCall& call) {
  const auto* push = std::get_if<call::PushPlane>(&call.what);
  if (push == nullptr || earlier.empty()) return false;
  BlockCall& producer = earlier.back();
  const bool fills_its_block = std::holds_alternative<call::Map>(producer.what) ||
                               std::holds_alternative<call::Load>(producer.what);
  if (producer.result != call.arguments[0] || producer.ring || !fills_its_block) return false;
  producer.ring = push->ring;
  return true;
}

Joined stored_at_once(const BlockCall& producer, const BlockCall& call, int /*side*/) {
  const auto* store = std::get_if<call::Store>(&call.what);
  if (store == nullptr || store->walk.run_stride() != 1 ||
      store->sizes.stored != store->sizes.computed) {
    return std::nullopt;
  }
  return BlockCall{call::MapStore{std::get<call::Map>(producer.what), *store}, producer.arguments};
}

class MapJoiner {
 public:
  explicit MapJoiner(const KernelSet& kernels) : kernels_(kernels) {}

  Joined operator()(const BlockCall& producer, const BlockCall& call, int side) const {
    const auto* outer = std::get_if<call::Map>(&call.what);
    if (outer == nullptr || !outer->opcode) return std::nullopt;
    if (is_framed(*outer)) return framed_before(producer, *outer);
    return is_framed(map_of(producer)) ? framed_after(producer, call, 1 - side)
                                       : paired(producer, call, 1 - side);
  }

 private:
  static const call::Map& map_of(const BlockCall& call) { return std::get<call::Map>(call.what); }
  bool is_framed(const call::Map& map) const {
    return map.opcode && map.all_of && kernels_.is_framed(*map.opcode, *map.all_of);
  }

  static Joined framed_before(const BlockCall& producer, call::Map function) {
    const call::Map& inner = map_of(producer);
    const bool multiplies = inner.opcode == Opcode::multiply ||
                            (inner.pair && inner.pair->inner == Opcode::multiply &&
                             (!inner.pair->swapped || inner.pair->outer == Opcode::add));
    const std::optional<Opcode> last = multiplies && inner.pair ? inner.pair->outer : inner.opcode;
    if (last != Opcode::add && last != Opcode::subtract && inner.opcode != Opcode::multiply)
      return std::nullopt;
    function.subtracts = last == Opcode::subtract;
    function.splat = multiplies ? inner.splat : (inner.splat & 1) | (inner.splat & 2) << 1;
    return BlockCall{function,
                     multiplies ? producer.arguments
                                : only(producer.arguments[0], kNoRegister, producer.arguments[1])};
  }

  static Joined framed_after(BlockCall producer, const BlockCall& call, int other) {
    if (map_of(call).opcode != Opcode::multiply || producer.arguments[3] != kNoRegister)
      return std::nullopt;
    producer.arguments[3] = call.arguments[other];
    std::get<call::Map>(producer.what).splat |= (map_of(call).splat >> other & 1) << 3;
    return producer;
  }

  Joined paired(const BlockCall& producer, const BlockCall& call, int other) const {
    const call::Map& inner = map_of(producer);
    const call::Map& outer = map_of(call);
    if (!inner.opcode || !outer.opcode || !outer.all_of) return std::nullopt;
    const OpPair ops = {*inner.opcode, *outer.opcode, /*swapped=*/other == 0};
    const MapLoop loop = kernels_.pair(ops, *outer.all_of);
    if (loop == nullptr) return std::nullopt;
    const unsigned splat = inner.splat | (outer.splat >> other & 1) << 2;
    return BlockCall{call::Map{.loop = loop, .splat = splat, .all_of = inner.all_of, .pair = ops},
                     only(producer.arguments[0], producer.arguments[1], call.arguments[other])};
  }

  const KernelSet& kernels_;
};

}  // namespace

void join_maps(BlockProgram& program, const KernelSet& kernels) {
  join_with_producers(program, MapJoiner(kernels));
}

void join_stores(BlockProgram& program) {
  for (Calls* list : program.lists()) {
    for (BlockCall& call : std::exchange(*list, {})) {
      if (!join_ring(*list, call)) list->push_back(std::move(call));
    }
  }
  join_with_producers(program, stored_at_once);
}

}  // namespace muricea::cpu
