#include "muricea/backends/cpu/interpreter/join_calls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "muricea/backends/cpu/interpreter/chain.h"

namespace muricea::cpu {
namespace {

class Joiner {
 public:
  Joiner(BlockProgram& program, const KernelSet& kernels)
      : kernels_(kernels), readers_(program.register_count) {
    lists_ = {&program.last};
    for (BlockProgram::Pass& pass : program.passes)
      lists_.insert(lists_.end(), {&pass.before, &pass.sweep});
    for (const std::vector<BlockCall>* list : lists_) {
      for (const BlockCall& call : *list) {
        for (const int argument : call.arguments) {
          if (argument != kNoRegister) ++readers_[argument];
        }
      }
    }
  }

  void run() {
    for (std::vector<BlockCall>* list : lists_) {
      for (BlockCall& call : std::exchange(*list, {})) {
        if (!join_ring(*list, call)) list->push_back(joined(*list, std::move(call)));
      }
    }
  }

 private:
  using Calls = std::vector<BlockCall>;

  // Searches the last few calls for a float Map that produces this register for a single reader.
  // Returns the end if there is none.
  Calls::iterator sole_producer(Calls& earlier, int result) const {
    constexpr std::ptrdiff_t kFarthest = 32;
    const auto producer =
        std::ranges::find(earlier.end() - std::min(kFarthest, std::ssize(earlier)), earlier.end(),
                          result, &BlockCall::result);
    if (producer == earlier.end() || readers_[result] > 1 || producer->ring) return earlier.end();
    const auto* map = std::get_if<call::Map>(&producer->what);
    return map != nullptr && map->all_of ? producer : earlier.end();
  }

  static bool join_ring(Calls& earlier, const BlockCall& call) {
    const auto* push = std::get_if<call::PushPlane>(&call.what);
    if (push == nullptr || earlier.empty()) return false;
    BlockCall& producer = earlier.back();
    const bool fills_its_block = std::holds_alternative<call::Map>(producer.what) ||
                                 std::holds_alternative<call::Load>(producer.what);
    if (producer.result != call.arguments[0] || producer.ring || !fills_its_block) return false;
    producer.ring = push->ring;
    return true;
  }

  // The call that replaces both a call and the producer of one of its arguments, if there is one.
  using Joined = std::optional<BlockCall>;

  BlockCall joined(Calls& earlier, BlockCall call) const {
    const auto* outer = std::get_if<call::Map>(&call.what);
    const auto* store = std::get_if<call::Store>(&call.what);
    if (store == nullptr && (outer == nullptr || !outer->opcode)) return call;
    if (Joined chain = outer != nullptr ? as_chain(earlier, call) : std::nullopt)
      return std::move(*chain);
    for (int side = 0; side < 2 && call.arguments[side] != kNoRegister; ++side) {
      const auto producer = sole_producer(earlier, call.arguments[side]);
      if (producer == earlier.end()) continue;
      Joined both = store != nullptr               ? stored_at_once(*producer, *store)
                    : is_framed(*outer)            ? framed_before(*producer, *outer)
                    : is_framed(map_of(*producer)) ? framed_after(*producer, call, 1 - side)
                                                   : paired(*producer, call, 1 - side);
      if (!both) continue;
      both->result = call.result;
      both->lead = call.lead;
      earlier.erase(producer);
      return std::move(*both);
    }
    return call;
  }

  // Continues the longer of the two operands' chains, if that makes at least three ops. Two are
  // quicker as a pair.
  Joined as_chain(Calls& earlier, const BlockCall& call) const {
    if (call.arguments[1] == kNoRegister) return std::nullopt;
    const std::array producers = {sole_producer(earlier, call.arguments[0]),
                                  sole_producer(earlier, call.arguments[1])};
    const auto ops = [&](int side) {
      return producers[side] != earlier.end() ? ops_as_chain(*producers[side]) : 0;
    };
    const auto is_product = [&](int side) {
      return ops(side) == 1 && map_of(*producers[side]).opcode == Opcode::multiply;
    };
    const int side = ops(1) > ops(0) || (ops(1) == 1 && ops(0) == 1 && !is_product(1)) ? 1 : 0;
    if (ops(side) == 0) return std::nullopt;
    Joined chain;
    if (is_product(1 - side))
      chain = chained(*producers[side], call, side, &*producers[1 - side], kernels_);
    const bool takes_product = chain.has_value();
    if (!chain && ops(side) > 1) chain = chained(*producers[side], call, side, nullptr, kernels_);
    if (!chain) return std::nullopt;

    chain->result = call.result;
    chain->lead = call.lead;
    std::erase_if(earlier, [&](const BlockCall& each) {
      return each.result == call.arguments[side] ||
             (takes_product && each.result == call.arguments[1 - side]);
    });
    return chain;
  }

  static const call::Map& map_of(const BlockCall& call) { return std::get<call::Map>(call.what); }
  bool is_framed(const call::Map& map) const {
    return map.opcode && map.all_of && kernels_.is_framed(*map.opcode, *map.all_of);
  }

  static Joined stored_at_once(const BlockCall& producer, const call::Store& store) {
    if (store.walk.run_stride() != 1 || store.sizes.stored != store.sizes.computed)
      return std::nullopt;
    return BlockCall{call::MapStore{map_of(producer), store}, producer.arguments};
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
  std::vector<Calls*> lists_;
  std::vector<int> readers_;
};

}  // namespace

void join_calls(BlockProgram& program, const KernelSet& kernels) { Joiner(program, kernels).run(); }

}  // namespace muricea::cpu
