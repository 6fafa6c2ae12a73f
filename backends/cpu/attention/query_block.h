#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "muricea/backends/cpu/attention/tiling.h"
#include "muricea/backends/cpu/interpreter/interpreter.h"

namespace muricea::cpu {

/// A block of the rows of one head, on one thread. T is the compute type.
template <class T>
class QueryBlock {
 public:
  /// Some keys, and the block's rows that see any of them.
  struct Tile {
    Positions keys;
    Positions rows;

    std::int64_t pitch() const { return round_up(keys.size(), ScoreRows::kPadding); }
  };

  QueryBlock(const AttentionTiling& tiling, const Operands& operands, std::byte* scratch,
             std::int64_t head, std::int64_t block)
      : tiling_(tiling),
        attention_(tiling.attention),
        operands_(operands),
        scratch_(scratch),
        head_(head),
        first_row_(block * tiling.block_rows),
        rows_(std::min(tiling.block_rows, tiling.rows - first_row_)) {}

  std::int64_t rows() const { return rows_; }
  T* buffer(std::size_t offset) const { return reinterpret_cast<T*>(scratch_ + offset); }
  /// The queries, times the scale.
  T* queries() const { return buffer(tiling_.queries); }

  void load_queries() const {
    load_rows(attention_.q, attention_.width, queries());
    const auto scale = static_cast<T>(attention_.scale);
    T* const all = queries();
    for (std::int64_t i = 0; i < rows_ * attention_.width; ++i) all[i] *= scale;
  }

  /// Notes the keys that each row sees, and returns those that any does.
  Positions find_keys() const {
    constexpr std::int64_t kFarthest = std::int64_t{1} << 62;
    const std::int64_t offset = std::clamp(number(attention_.offset, 0), -kFarthest, kFarthest);
    const auto length =
        std::clamp<std::int64_t>(number(attention_.length, attention_.keys), 0, attention_.keys);
    const std::int64_t window = attention_.window;
    for_each_row(
        {.offset = offset, .strides = {0, 0, 0, 1}}, [&](std::int64_t row, std::int64_t at) {
          const std::int64_t end =
              attention_.causal ? std::clamp<std::int64_t>(at + 1, 0, length) : length;
          seen()[row] = {window > 0 && at >= window ? std::min(at - window + 1, end) : 0, end};
        });
    return {seen()[0].begin, seen()[rows_ - 1].end};
  }

  /// Calls `visit(tile, scores)` for each tile of these keys that a row sees. The scores have been
  /// changed, and are -∞ where they are not seen.
  template <class Visitor>
  void for_each_tile(Positions keys, const Visitor& visit) {
    Positions rows = {0, 0};
    for (std::int64_t first = keys.begin; first < keys.end; first += tiling_.tile_keys) {
      const std::int64_t end = std::min(first + tiling_.tile_keys, keys.end);
      while (rows.begin < rows_ && seen()[rows.begin].end <= first) ++rows.begin;
      while (rows.end < rows_ && seen()[rows.end].begin < end) ++rows.end;
      if (const Tile tile = {{first, end}, rows}; rows.size() > 0) visit(tile, scores_of(tile));
    }
  }

  /// The keys of the tile that is being visited, and its values.
  GemmOperand keys() const { return keys_; }
  GemmOperand values(const Tile& tile) const { return matrix(1, tile.keys); }

  /// Writes a × b, of m × k and k × n, to c, or adds it there.
  void multiply(std::array<std::int64_t, 3> mnk, GemmOperand a, GemmOperand b, T* c,
                std::int64_t c_leading, bool adds) const {
    PackedBlock none;
    tiling_.gemm(
        {mnk[0], mnk[1], mnk[2], a, b, c, c_leading, adds, scratch_ + tiling_.packing, &none});
  }

  static GemmOperand transposed(GemmOperand x) {
    return {x.data, x.leading, !x.transposed, x.is_half};
  }

  /// These two copy between the block's rows of an array and a dense matrix.
  void load_rows(const Attention::Array& array, std::int64_t width, T* matrix) const {
    const std::byte* source = operands_.inputs[array.number];
    for_each_row(array.map, [&](std::int64_t row, std::int64_t index) {
      tiling_.load(matrix + row * width, source + index * tiling_.stored_size, 1, width);
    });
  }
  void store_rows(const T* matrix, std::int64_t width, const Attention::Array& array) const {
    std::byte* target = operands_.outputs[array.number];
    for_each_row(array.map, [&](std::int64_t row, std::int64_t index) {
      tiling_.store(matrix + row * width, target + index * tiling_.output_size, 1, width);
    });
  }

  /// Calls `visit(row, index)` with each row's index in the statistics.
  template <class Visitor>
  void for_each_statistic(const Visitor& visit) const {
    const IndexMap dense = {.strides = {attention_.batch[Attention::head_axis] * tiling_.rows,
                                        tiling_.rows, attention_.queries, 1}};
    for_each_row(dense, visit);
  }

 private:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  /// For each row, the keys that it sees. Neither end ever decreases from one row to the next.
  Positions* seen() const { return reinterpret_cast<Positions*>(scratch_ + tiling_.seen_keys); }

  std::int64_t number(const std::optional<Attention::Array>& array, std::int64_t otherwise) const {
    if (!array) return otherwise;
    const auto* numbers = reinterpret_cast<const std::int64_t*>(operands_.inputs[array->number]);
    return numbers[tiling_.start_of(array->map, head_)];
  }

  template <class Visitor>
  void for_each_row(const IndexMap& map, const Visitor& visit) const {
    const std::int64_t start = tiling_.start_of(map, head_);
    const std::int64_t group = attention_.batch[Attention::group_axis];
    std::int64_t query = first_row_ / group;
    std::int64_t member = first_row_ % group;
    for (std::int64_t row = 0; row < rows_; ++row) {
      visit(row, start + member * map.strides[Attention::group_axis] +
                     query * map.strides[Attention::position_axis]);
      if (++member < group) continue;
      member = 0;
      ++query;
    }
  }

  // Rows of k (0) or v (1), where they lie or have just been computed.
  GemmOperand matrix(int operand, Positions keys) const {
    const Attention::Array& array = operand == 0 ? attention_.k : attention_.v;
    const std::int64_t pitch = array.map.strides[Attention::position_axis];
    const std::int64_t start = tiling_.start_of(array.map, head_) + keys.begin * pitch;
    const std::optional<ComputedTiles>& computed = tiling_.computed[operand];
    const std::byte* first = computed
                                 ? computed->compute(operands_, head_, keys.begin,
                                                     scratch_ + tiling_.computed_tiles[operand])
                                 : operands_.inputs[array.number] + start * tiling_.stored_size;
    return {first, pitch, false, is_half(attention_.dtype)};
  }

  T* scores_of(const Tile& tile) {
    const std::int64_t width = attention_.width;
    const std::int64_t pitch = tile.pitch();
    T* const scores = buffer(tiling_.scores);
    keys_ = matrix(0, tile.keys);
    multiply({tile.rows.size(), tile.keys.size(), width},
             {queries() + tile.rows.begin * width, width, false}, transposed(keys_), scores, pitch,
             /*adds=*/false);
    if (tiling_.change) change(*tiling_.change, tile, scores);
    for (std::int64_t i = 0; i < tile.rows.size(); ++i) {
      const auto [begin, end] = seen()[tile.rows.begin + i];
      T* const row = scores + i * pitch;
      std::fill(row, row + std::max<std::int64_t>(begin - tile.keys.begin, 0), kHidden);
      std::fill(row + (std::min(end, tile.keys.end) - tile.keys.begin), row + pitch, kHidden);
    }
    return scores;
  }

  void change(const BlockProgram& program, const Tile& tile, T* scores) const {
    const std::array outputs = {scratch_ + tiling_.changed_row, scratch_ + tiling_.slope_row};
    const Operands own = {operands_.inputs, outputs};
    const bool has_slopes = attention_.change && attention_.change->slope;
    Interpreter interpreter(program, tiling_.kernels, own, scratch_ + tiling_.interpreter);
    const auto [first, end] = tile.keys;
    for_each_statistic([&](std::int64_t row, std::int64_t index) {
      if (row < tile.rows.begin || row >= tile.rows.end) return;
      const std::int64_t start = (row - tile.rows.begin) * tile.pitch();
      for (std::int64_t key = first; key < end; key += program.block_size) {
        interpreter.give_results(scores + start + (key - first));
        interpreter.run_on_rows(program.last, {index * attention_.keys + key,
                                               std::min(program.block_size, end - key), 1});
      }
      std::copy_n(buffer(tiling_.changed_row) + first, end - first, scores + start);
      if (has_slopes)
        std::copy_n(buffer(tiling_.slope_row) + first, end - first, buffer(tiling_.slopes) + start);
    });
  }

  const AttentionTiling& tiling_;
  const Attention& attention_;
  const Operands& operands_;
  std::byte* scratch_;
  std::int64_t head_;
  std::int64_t first_row_;
  std::int64_t rows_;
  GemmOperand keys_ = {};
};

}  // namespace muricea::cpu
