#include "muricea/compiler/scheduling/gather_thin_matmuls.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace muricea {
namespace {

// Instructions move no farther than this, so that no value waits long in memory.
constexpr std::size_t kFarthestMove = 32;

// Where an instruction goes, relative to the group that is being gathered.
enum class Place : std::uint8_t { before, within, after };

class ThinGatherer {
 public:
  explicit ThinGatherer(Lowered& lowered) : lowered_(lowered), all_(lowered.program->instructions) {
    for (const Instruction& each : all_) {
      if (std::holds_alternative<Matmul>(each.operation)) products_.insert(each.outputs[0]);
    }
  }

  void run() && {
    for (std::size_t i = 0; i < all_.size();) i = view_of(all_[i]) ? gather(i) : i + 1;
  }

 private:
  static std::optional<ThinView> view_of(const Instruction& instruction) {
    const auto* matmul = std::get_if<Matmul>(&instruction.operation);
    return matmul != nullptr ? as_thin(*matmul) : std::nullopt;
  }

  static bool is_elementwise(const Instruction& instruction) {
    const Fused* fused = only_kernel_of(instruction.operation);
    return fused != nullptr && !fused->reduces();
  }

  // Gathers the group of which this is the first matmul, and returns where to look for the next.
  std::size_t gather(std::size_t matmul) {
    const std::size_t first = std::max(done_, matmul - std::min(matmul, kFarthestMove));
    // An instruction that updates Variables in place stays the last.
    const std::size_t movable = all_.size() - (lowered_.program->overwritable.empty() ? 0 : 1);
    const std::size_t end = std::min(matmul + kFarthestMove, movable);
    const ValueId left = all_[matmul].inputs[view_of(all_[matmul])->left];
    std::unordered_set<ValueId> operands;
    std::unordered_set<ValueId> results;
    for (const Instruction& each : std::span(all_).subspan(matmul, end - matmul)) {
      const auto view = view_of(each);
      if (!view || each.inputs[view->left] != left) continue;
      operands.insert(each.inputs.begin(), each.inputs.end());
      results.insert(each.outputs[0]);
    }
    std::vector<Place> places = places_of(first, end, operands, results);
    if (places[matmul - first] != Place::within) return done_ = matmul + 1;
    while (places.back() != Place::within) places.pop_back();
    reorder(all_, first, places);
    reorder(lowered_.nodes, first, places);
    return done_ = first + places.size() - std::ranges::count(places, Place::after);
  }

  std::vector<Place> places_of(std::size_t first, std::size_t end,
                               const std::unordered_set<ValueId>& operands,
                               const std::unordered_set<ValueId>& results) const {
    const auto is_operand = [&](ValueId id) { return operands.contains(id); };
    const auto is_result = [&](ValueId id) { return results.contains(id); };
    const auto is_foreign = [&](ValueId id) { return products_.contains(id) && !is_result(id); };
    std::unordered_map<ValueId, Place> made;
    std::vector<Place> places;
    places.reserve(end - first);
    for (const Instruction& each : std::span(all_).subspan(first, end - first)) {
      // The epilogue of another matmul stays with that one.
      const bool is_taken = is_elementwise(each) && std::ranges::any_of(each.inputs, is_foreign);
      const bool is_member =
          std::ranges::any_of(each.outputs, is_result) ||
          (!is_taken && is_elementwise(each) && std::ranges::any_of(each.inputs, is_result)) ||
          (!is_taken && only_kernel_of(each.operation) != nullptr &&
           std::ranges::any_of(each.outputs, is_operand));
      Place place = is_member ? Place::within : Place::before;
      for (const ValueId input : each.inputs) {
        const auto found = made.find(input);
        if (found == made.end() || found->second == Place::before) continue;
        const bool is_passed_on = is_member && (is_result(input) || is_operand(input));
        place = std::max(place, is_passed_on ? found->second : Place::after);
      }
      // Effects keep their order.
      const bool has_begun = !places.empty() && std::ranges::max(places) != Place::before;
      if (has_begun && (each.outputs.empty() || has_effects(each))) place = Place::after;
      for (const ValueId output : each.outputs) made[output] = place;
      places.push_back(place);
    }
    return places;
  }

  template <class T>
  static void reorder(std::vector<T>& list, std::size_t first, std::span<const Place> places) {
    std::vector<std::size_t> order(places.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return places[i]; });
    std::vector<T> moved;
    moved.reserve(order.size());
    for (const std::size_t i : order) moved.push_back(std::move(list[first + i]));
    std::ranges::move(moved, &list[first]);
  }

  Lowered& lowered_;
  std::vector<Instruction>& all_;
  /// The results of all matmuls.
  std::unordered_set<ValueId> products_;
  /// The instructions before this one stay where they are.
  std::size_t done_ = 0;
};

}  // namespace

void gather_thin_matmuls(Lowered& lowered) { ThinGatherer(lowered).run(); }

}  // namespace muricea
