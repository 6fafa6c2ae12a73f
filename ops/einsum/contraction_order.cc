#include "muricea/ops/einsum/contraction_order.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <ranges>
#include <tuple>

namespace muricea {
namespace {

// The search tries 3ⁿ ways to divide a subset of n operands in two.
constexpr std::size_t kMostSearched = 10;

double element_count(LabelSet labels, const LabelSizes& sizes) {
  double count = 1;
  for (auto rest = labels.to_ullong(); rest != 0; rest &= rest - 1)
    count *= static_cast<double>(sizes[std::countr_zero(rest)]);
  return count;
}

// The cost of a contraction, in multiplications. Writing a result and reading it back takes about
// as long as several dozen of them, and a result with too many axes cannot be built.
double contraction_cost(LabelSet both, LabelSet kept, const LabelSizes& sizes) {
  constexpr double kPerElement = 32;
  if (kept.count() > kMaxRank) return std::numeric_limits<double>::infinity();
  return element_count(both, sizes) + kPerElement * element_count(kept, sizes);
}

// Dynamic programming over the subsets of the operands, each written as a bit mask.
std::vector<Contraction> cheapest_order(const std::vector<LabelSet>& operands, LabelSet result,
                                        const LabelSizes& sizes) {
  struct Subset {
    LabelSet labels;
    /// The labels that the subset's product keeps, for the other operands or for the result.
    LabelSet kept;
    double cost = 0;
    /// One of the two subsets that are multiplied last.
    std::size_t left = 0;
    std::size_t term = 0;
  };
  const std::size_t all = (std::size_t{1} << operands.size()) - 1;
  std::vector<Subset> subsets(all + 1);
  for (std::size_t set = 1; set <= all; ++set) {
    subsets[set].term = std::countr_zero(set);
    subsets[set].labels = subsets[set & (set - 1)].labels | operands[subsets[set].term];
  }
  for (std::size_t set = 1; set <= all; ++set) {
    Subset& whole = subsets[set];
    whole.kept = whole.labels & (subsets[all ^ set].labels | result);
    for (std::size_t right = (set - 1) & set; right > (set ^ right); right = (right - 1) & set) {
      const Subset& a = subsets[set ^ right];
      const Subset& b = subsets[right];
      const double cost = a.cost + b.cost + contraction_cost(a.kept | b.kept, whole.kept, sizes);
      if (whole.left == 0 || cost <= whole.cost)
        std::tie(whole.cost, whole.left) = std::pair(cost, set ^ right);
    }
  }

  // Each subset is listed before its two parts, so in reverse the parts are multiplied first.
  std::vector<std::size_t> used = {all};
  for (std::size_t i = 0; i < used.size(); ++i) {
    const std::size_t left = subsets[used[i]].left;
    if (left != 0) used.insert(used.end(), {left, used[i] ^ left});
  }
  std::vector<Contraction> order;
  for (const std::size_t set : std::views::reverse(used)) {
    Subset& whole = subsets[set];
    if (whole.left == 0) continue;
    whole.term = operands.size() + order.size();
    order.push_back({subsets[whole.left].term, subsets[set ^ whole.left].term, whole.kept});
  }
  return order;
}

// Takes the pair that shrinks the most each time, and of equals the cheapest. It takes an outer
// product only if there is no other.
std::vector<Contraction> greedy_order(std::vector<LabelSet> terms, LabelSet result,
                                      const LabelSizes& sizes) {
  std::vector<std::size_t> open(terms.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<Contraction> order;
  while (open.size() > 1) {
    // The labels that at least one, two and three of the open terms have.
    LabelSet once;
    LabelSet twice;
    LabelSet thrice;
    for (const std::size_t term : open) {
      thrice |= twice & terms[term];
      twice |= once & terms[term];
      once |= terms[term];
    }
    Contraction best = {open[0], open[0], {}};
    std::tuple<bool, bool, double, double> least;
    for (std::size_t j = 1; j < open.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const LabelSet a = terms[open[i]];
        const LabelSet b = terms[open[j]];
        const LabelSet kept = ((a | b) & (result | thrice)) | ((a ^ b) & twice);
        const std::tuple score = {
            kept.count() > kMaxRank, (a & b).none(),
            element_count(kept, sizes) - element_count(a, sizes) - element_count(b, sizes),
            element_count(a | b, sizes)};
        if (j > 1 && score >= least) continue;
        least = score;
        best = {open[i], open[j], kept};
      }
    }
    std::erase(open, best.left);
    std::erase(open, best.right);
    open.push_back(terms.size());
    terms.push_back(best.kept);
    order.push_back(best);
  }
  return order;
}

}  // namespace

std::vector<Contraction> contraction_order(const std::vector<LabelSet>& operands, LabelSet result,
                                           const LabelSizes& sizes) {
  return operands.size() <= kMostSearched ? cheapest_order(operands, result, sizes)
                                          : greedy_order(operands, result, sizes);
}

}  // namespace muricea
