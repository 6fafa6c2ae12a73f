#include "muricea/backends/cpu/interpreter/compile_calls.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "muricea/core/base/overloaded.h"

namespace muricea::cpu {
namespace {

using Calls = std::vector<BlockCall>;
using Binding = call::Native::Binding;
using Access = BlockCall::Access;

// Writes the source of a native loop that does the work of some calls.
class SourceWriter {
 public:
  /// `loads` has, by register, the accesses that the loop does in place of reading that register.
  explicit SourceWriter(const std::map<int, Access>& loads) : loads_(loads) {}

  void add(const BlockCall& call) {
    const auto* map = std::get_if<call::Map>(&call.what);
    const auto argument = [&](int i, DType dtype) {
      return value_of(call.arguments[i], dtype, map == nullptr || (map->splat >> i & 1) != 0);
    };
    if (const auto* repeat = std::get_if<call::Repeat>(&call.what)) {
      values_[call.result] = {argument(0, repeat->dtype), repeat->dtype};
    } else if (const auto* push = std::get_if<call::PushPlane>(&call.what)) {
      keep(call.arguments[0], push->ring);
    } else if (map == nullptr) {
      write(bind(*call.access), call.arguments[0]);
    } else if (map->pair) {
      const auto [inner, outer, swapped] = *map->pair;
      const DType dtype = *map->all_of;
      const int first =
          statement(jit::Op{inner, dtype, dtype}, {argument(0, dtype), argument(1, dtype)});
      const int other = argument(2, dtype);
      values_[call.result] = {statement(jit::Op{outer, dtype, dtype},
                                        {swapped ? other : first, swapped ? first : other}),
                              dtype};
    } else {
      std::vector<int> arguments(map->op->opcode ? info(*map->op->opcode).arity : 1);
      for (int i = 0; i < std::ssize(arguments); ++i) {
        const bool is_condition = i == 0 && map->op->opcode == Opcode::where;
        arguments[i] = argument(i, compute_dtype(is_condition ? boolean : map->op->operands));
      }
      values_[call.result] = {statement(*map->op, arguments), compute_dtype(map->op->result)};
    }
  }

  /// Writes a result to its register, or to a ring.
  void keep(int result, std::optional<Ring> ring = {}) {
    const DType dtype = values_.at(result).dtype;
    write(
        bind({.kind = Binding::result, .number = result, .element_bytes = 0, .ring = ring}, dtype),
        result);
  }

  /// Returns nothing if there is no executable memory.
  std::optional<call::Native> compile(int vector_bytes, const std::optional<Pitches>& patch) && {
    const Shape space = common_space();
    const int last = space.rank() - 1;
    std::vector<Binding> pointers;
    for (std::size_t i = 0; i < bindings_.size(); ++i) {
      Binding& binding = bindings_[i];
      jit::Operand& operand = source_.operands[i];
      if (const std::optional<Walk>& walk = walks_[i]) {
        binding.map = *compose(space, IndexMap::dense(space), walk->space, walk->map);
        if (binding.map.strides[last] == 0) operand.layout = jit::Operand::per_row;
        operand.pitch = patch ? patch->in_space : last > 0 ? binding.map.strides[last - 1] : 0;
      } else if (binding.kind == Binding::splat) {
        operand.layout = jit::Operand::uniform;
      } else {
        operand.pitch = patch ? patch->in_block : space[last];
      }
      give_pointer(operand, binding, pointers);
    }
    std::shared_ptr<const jit::NativeLoop> loop = jit::compile(source_, vector_bytes);
    if (loop == nullptr) return std::nullopt;
    return call::Native{std::move(loop), std::move(pointers), space};
  }

 private:
  struct Value {
    int statement;
    DType dtype;
  };

  // Slices of one input share a pointer, which spares registers and the work of finding each.
  static void give_pointer(jit::Operand& operand, const Binding& binding,
                           std::vector<Binding>& pointers) {
    constexpr std::int64_t kFarthest = 1 << 30;
    const auto distance = [&](const Binding& from) {
      return (binding.map.offset - from.map.offset) * binding.element_bytes;
    };
    auto shared = std::ranges::find_if(pointers, [&](const Binding& each) {
      return binding.kind == Binding::input && each.kind == Binding::input &&
             each.number == binding.number && each.element_bytes == binding.element_bytes &&
             each.map.strides == binding.map.strides && std::abs(distance(each)) < kFarthest;
    });
    if (shared == pointers.end()) shared = pointers.insert(shared, binding);
    operand.pointer = static_cast<int>(shared - pointers.begin());
    operand.offset = static_cast<std::int32_t>(distance(*shared));
  }

  int statement(decltype(jit::LoopSource::Statement::what) what, std::vector<int> arguments = {}) {
    source_.statements.push_back({what, std::move(arguments)});
    return static_cast<int>(source_.statements.size()) - 1;
  }

  int bind(Binding binding, DType dtype) {
    binding.element_bytes = static_cast<std::int64_t>(size_of(dtype));
    bindings_.push_back(binding);
    walks_.emplace_back();
    source_.operands.push_back({dtype, jit::Operand::consecutive});
    return static_cast<int>(bindings_.size()) - 1;
  }
  int bind(const Access& access) {
    const int operand = bind({access.kind, access.number, 0}, access.dtype);
    walks_.back() = access.walk;
    return operand;
  }

  void write(int operand, int from) {
    statement(jit::LoopSource::Write{operand}, {values_.at(from).statement});
  }

  int value_of(int argument, DType dtype, bool is_splat) {
    if (!values_.contains(argument)) {
      const int operand =
          loads_.contains(argument)
              ? bind(loads_.at(argument))
              : bind({is_splat ? Binding::splat : Binding::argument, argument, 0}, dtype);
      values_[argument] = {statement(jit::LoopSource::Read{operand}), dtype};
    }
    return values_[argument].statement;
  }

  // The walks merge different axes of one space. This splits it wherever any of them does.
  Shape common_space() const {
    std::set<std::int64_t> slabs;
    for (const std::optional<Walk>& walk : walks_) {
      for (int axis = 0; walk && axis < walk->space.rank(); ++axis)
        slabs.insert(sub_shape(walk->space, axis, walk->space.rank()).count());
    }
    Shape space = {slabs.empty() ? kMaxElements : *slabs.rbegin()};
    for (auto slab = slabs.rbegin(); slab != slabs.rend(); ++slab) {
      if (slab == slabs.rbegin()) continue;
      space[-1] /= *slab;
      space.push_back(*slab);
    }
    return space;
  }

  const std::map<int, Access>& loads_;
  jit::LoopSource source_;
  /// These two go by operand.
  std::vector<Binding> bindings_;
  std::vector<std::optional<Walk>> walks_;
  std::map<int, Value> values_;  ///< by register
};

// Gathers the calls that a native loop can do into a group. Any other call goes ahead of the group,
// unless it needs one of the group's results.
class CallCompiler {
 public:
  CallCompiler(std::vector<int>& readers, int vector_bytes, const std::optional<Pitches>& patch)
      : readers_(readers), vector_bytes_(vector_bytes), patch_(patch) {}

  Calls run(Calls calls) && {
    for (BlockCall& call : calls) {
      if (is_native(call) && !group_.empty() &&
          call.only_where_stored != group_[0].only_where_stored)
        end_group();
      if (is_native(call) || stores_a_result(call)) {
        if (call.result != kNoRegister) results_.insert(call.result);
        group_.push_back(std::move(call));
        continue;
      }
      if (waits_for_group(call)) end_group();
      if (call.result != kNoRegister && is_direct(call)) loads_.emplace(call.result, *call.access);
      done_.push_back(std::move(call));
    }
    end_group();
    std::erase_if(done_, [this](const BlockCall& call) {
      return loads_.contains(call.result) && readers_[call.result] == 0;
    });
    return std::move(done_);
  }

 private:
  static bool is_native(const BlockCall& call) {
    if (const auto* repeat = std::get_if<call::Repeat>(&call.what))
      return jit::can_access(repeat->dtype);
    const auto* map = std::get_if<call::Map>(&call.what);
    return map != nullptr && (map->pair || (map->op && jit::can_compile(*map->op)));
  }

  // Whether a native loop can do the call's access, in rows that fill its vectors well.
  bool is_direct(const BlockCall& call) const {
    if (!call.access || !jit::can_access(call.access->dtype)) return false;
    const Walk& walk = call.access->walk;
    const bool is_whole = walk.space.rank() == 1 && walk.run_stride() == 1;
    if (patch_) return is_whole && call.only_where_stored;
    const std::int64_t lanes = vector_bytes_ / 4;
    const bool repeats = walk.run_stride() == 0 && call.access->kind != Binding::output;
    return is_whole || ((walk.run_stride() == 1 || repeats) &&
                        (walk.run_length() == lanes || 2 * walk.run_length() >= 3 * lanes));
  }

  bool stores_a_result(const BlockCall& call) const {
    const bool stores = std::holds_alternative<call::PushPlane>(call.what) ||
                        (call.result == kNoRegister && is_direct(call));
    // The end of each row is computed without unrolling, which is slow for a loop of many ops. With
    // short rows, such a loop runs over the whole block instead, and its results are copied out.
    constexpr std::int64_t kShortestStoredRow = 128;
    constexpr std::size_t kShortLoop = 12;
    if (call.access && patch_ && patch_->in_block < kShortestStoredRow &&
        group_.size() > kShortLoop)
      return false;
    return stores && results_.contains(call.arguments[0]) &&
           call.only_where_stored == group_[0].only_where_stored;
  }

  bool waits_for_group(const BlockCall& call) const {
    // A store that no native loop may do can overwrite what the group has yet to load.
    if (!call.access && (std::holds_alternative<call::Store>(call.what) ||
                         std::holds_alternative<call::PatternStore>(call.what)))
      return true;
    const Ring* ring =
        std::visit(Overloaded{[](const call::ReadPlane& read) { return &read.ring; },
                              [](const call::Border& border) { return &border.ring; },
                              [](const call::Shift& shift) { return &shift.source.ring; },
                              [](const auto&) -> const Ring* { return nullptr; }},
                   call.what);
    const auto fills_it = [ring](const BlockCall& each) {
      const auto* push = std::get_if<call::PushPlane>(&each.what);
      return push != nullptr && push->ring.first == ring->first;
    };
    return std::ranges::any_of(call.arguments, [this](int i) { return results_.contains(i); }) ||
           (ring != nullptr && std::ranges::any_of(group_, fills_it));
  }

  // One Map is as quick as a native loop, unless that also spares it a load that would copy.
  bool is_worth_compiling() const {
    const auto copies = [this](int argument) {
      const auto load = loads_.find(argument);
      return load != loads_.end() &&
             (load->second.walk.space.rank() > 1 || is_narrow(load->second.dtype));
    };
    return std::ranges::count_if(group_, is_native) > 1 ||
           std::ranges::any_of(group_[0].arguments, copies);
  }

  void end_group() {
    if (!group_.empty() && !(is_worth_compiling() && compile_group()))
      std::ranges::move(group_, std::back_inserter(done_));
    group_.clear();
    results_.clear();
  }

  bool compile_group() {
    SourceWriter writer(loads_);
    std::map<int, int> reads;
    std::set<int> pushed;
    for (BlockCall& call : group_) {
      for_each_register(call, /*written=*/false, [&](int argument) { ++reads[argument]; });
      if (std::holds_alternative<call::PushPlane>(call.what)) pushed.insert(call.arguments[0]);
    }
    for (const BlockCall& call : group_) {
      writer.add(call);
      const int result = call.result;
      if (result != kNoRegister && readers_[result] > reads[result] && !pushed.contains(result))
        writer.keep(result);
    }
    const bool only_where_stored = group_[0].only_where_stored;
    std::optional<call::Native> native = std::move(writer).compile(vector_bytes_, patch_);
    if (!native) return false;
    done_.push_back({.what = std::move(*native), .only_where_stored = only_where_stored});
    for (const auto& [argument, count] : reads) {
      if (loads_.contains(argument)) readers_[argument] -= count;
    }
    return true;
  }

  std::vector<int>& readers_;
  int vector_bytes_;
  std::optional<Pitches> patch_;
  Calls done_;
  Calls group_;
  /// The registers that the group writes.
  std::set<int> results_;
  std::map<int, Access> loads_;
};

}  // namespace

void compile_calls(BlockProgram& program, int vector_bytes, const std::optional<Pitches>& patch) {
  std::vector<int> readers = program.count_readers();
  for (Calls* list : program.lists()) {
    const bool sweeps_a_patch = patch && list == &program.passes[0].sweep;
    *list = CallCompiler(readers, vector_bytes, sweeps_a_patch ? patch : std::nullopt)
                .run(std::move(*list));
    for (const BlockCall& call : *list) {
      if (const auto* native = std::get_if<call::Native>(&call.what))
        program.most_bindings = std::max(program.most_bindings, native->bindings.size());
    }
  }
}

}  // namespace muricea::cpu
