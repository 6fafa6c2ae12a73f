#include "muricea/compiler/shared_precomputations.h"

#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "muricea/core/base/process_mutex.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Some values' nodes in topological order. Equal formulas give the same bits on one device.
struct Formula {
  struct Term {
    Op op;
    TensorType type;
    std::vector<std::size_t> operands;

    bool operator==(const Term&) const = default;
  };

  std::vector<Term> terms;
  std::vector<std::size_t> results;
  std::uint64_t hash = 0;

  bool operator==(const Formula&) const = default;
};

// Returns nothing if the values are not to be shared. Small ones would save no memory, and the
// bits of a sum or a matmul depend on a Machine's options.
std::optional<Formula> shareable_formula(std::span<const Expr> values) {
  constexpr std::size_t kLeastBytes = std::size_t{16} << 10;
  std::size_t bytes = 0;
  for (const Expr& x : values) bytes = add_bytes(bytes, byte_size(x.dtype(), x.shape()));
  if (bytes < kLeastBytes) return std::nullopt;

  Formula formula;
  NodeMap<std::size_t> numbers;
  const auto numbers_of = [&numbers](std::span<const Expr> list) {
    std::vector<std::size_t> found;
    found.reserve(list.size());
    for (const Expr& x : list) found.push_back(numbers[Node::of(x)]);
    return found;
  };
  for (const Expr& x : topological_order(values)) {
    const Node& node = Node::of(x);
    if (node.is<op::Reduce>() || node.is<op::Matmul>()) return std::nullopt;
    numbers[node] = formula.terms.size();
    formula.terms.push_back({node.op, node.type(), numbers_of(node.operands)});
    formula.hash = mixed(formula.hash, node.op->hash());
    for (const std::int64_t size : node.shape) formula.hash = mixed(formula.hash, size);
    formula.hash = mixed(formula.hash, static_cast<std::uint64_t>(node.dtype));
  }
  formula.results = numbers_of(values);
  return formula;
}

struct Shared {
  Formula formula;
  Precomputation precomputation;
};

// An entry lasts as long as a program holds its precomputation.
class SharedByHash {
 public:
  static std::shared_ptr<const Shared> find(std::uint64_t hash) {
    const std::scoped_lock lock(process_mutex(ProcessLock::snapshots));
    const auto found = instance().entries_.find(hash);
    return found != instance().entries_.end() ? found->second.lock() : nullptr;
  }

  static void add(const std::shared_ptr<Shared>& shared) {
    const std::scoped_lock lock(process_mutex(ProcessLock::snapshots));
    SharedByHash& all = instance();
    if (all.entries_.size() >= all.sweep_at_) {
      std::erase_if(all.entries_, [](const auto& entry) { return entry.second.expired(); });
      all.sweep_at_ = 2 * all.entries_.size() + 1;
    }
    all.entries_[shared->formula.hash] = shared;
  }

 private:
  static SharedByHash& instance() {
    static auto* const all = new SharedByHash;
    return *all;
  }

  std::unordered_map<std::uint64_t, std::weak_ptr<const Shared>> entries_;
  std::size_t sweep_at_ = 0;
};

}  // namespace

std::shared_ptr<const Precomputation> shared_precomputation(
    std::span<const Expr> values, const std::function<void(Precomputation&)>& build) {
  std::optional<Formula> formula = shareable_formula(values);
  if (formula) {
    const std::shared_ptr<const Shared> earlier = SharedByHash::find(formula->hash);
    if (earlier && earlier->formula == *formula) return {earlier, &earlier->precomputation};
  }
  const auto shared = std::make_shared<Shared>();
  build(shared->precomputation);
  if (formula) {
    shared->formula = std::move(*formula);
    SharedByHash::add(shared);
  }
  return {shared, &shared->precomputation};
}

}  // namespace muricea
