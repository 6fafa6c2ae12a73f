// What an attention kernel is given, and which part of it a block takes. vm/ir/attention.h defines
// the mathematics.
//
// Every pass has the same form. A block keeps some *own* rows in shared memory, and *streams* tiles
// of the other side's rows past them. The own rows are queries, except in the passes that find the
// gradients of keys and values. So each result has one writer, and no pass needs atomics.
#pragma once

#include "base/fragment.cuh"
#include "matmul/hopper.cuh"

namespace mu::attention {

enum class Pass { forward, queries, keys, values, keys_and_values };

/// The gradients of f16 values are f32.
template <class T, Pass P>
struct OutputOf {
  using Type = T;
};
template <Pass P>
  requires(P != Pass::forward)
struct OutputOf<f16, P> {
  using Type = f32;
};

/// The settings of one kernel. Each side has two operands: q and the result's gradient, or k and v.
/// Their widths are rounded up to 16. `Aligned` says that all rows can move in packs of 16 bytes.
/// A step brings `Slices` tiles, each for warps of its own (partial_results.cuh). A warp has
/// `Bands` times 16 own rows.
template <class T, Pass P, int Width, int ValueWidth, int OwnRows, int TileRows, int Slices,
          int Bands, int Stages, bool Aligned>
struct Config {
  using Element = T;
  using Output = typename OutputOf<T, P>::Type;
  static constexpr Pass kPass = P;
  static constexpr bool kOwnsKeys = P > Pass::queries;
  static constexpr int kOwnOperands = P == Pass::forward || P == Pass::values ? 1 : 2;
  static constexpr int kOwnRows = OwnRows;
  static constexpr int kTileRows = TileRows;
  static constexpr int kSlices = Slices;
  static constexpr int kBands = Bands;
  static constexpr int kStepRows = Slices * TileRows;
  static constexpr int kStages = Stages;
  static constexpr bool kAligned = Aligned;

  __device__ static constexpr int width(int operand) { return operand == 0 ? Width : ValueWidth; }
  __device__ static int slice() { return Slices == 1 ? 0 : threadIdx.x / (2 * OwnRows); }
};

/// One of the heads of q: an item, a head of k, and a member of its group.
struct Head {
  int item;
  int head;
  int member;
};

/// Its strides go along the items, the heads, the group, the positions and the width.
struct Array {
  void* data;
  i64 strides[5];

  template <class T>
  __device__ T* row(Head at, int position) const {
    return static_cast<T*>(data) + at.item * strides[0] + at.head * strides[1] +
           at.member * strides[2] + position * strides[3];
  }
};

/// The numbers that a backward pass has for each query.
enum Statistic { peak, log2_total, delta, kStatistics };

/// backends/cuda/attention/problem.h mirrors this.
struct Problem {
  /// Only Hopper's engine uses the maps.
  hopper::TensorMap own_maps[2];
  hopper::TensorMap streamed_maps[2];
  Array own[2];
  Array streamed[2];
  Array results[2];
  /// These have no data if they are not given.
  Array offset;
  Array length;
  f32* statistics[kStatistics];
  /// If the keys are split into parts, each part leaves a row here for each query.
  f32* partial_results;
  i64 window;
  int heads;
  int group;
  int queries;
  int keys;
  int widths[2];
  int causal;
  /// How many members of a group take turns in the own rows. It is 1 or the whole group.
  int interleaved;
  /// Whether a block takes two tiles of own rows, one from each end. That evens out causal work.
  int paired;
  int parts;
  f32 scale;
  /// The total of a query that sees nothing.
  f32 blind_total;

  /// The place of a query among all queries, as in the statistics.
  __device__ i64 number_of(Head at, int query) const {
    return ((i64(at.item) * heads + at.head) * group + at.member) * queries + query;
  }
};

/// The positions from `begin` up to `end`.
struct Span {
  int begin;
  int end;
};

/// An own row. One that lies past the end stands in for the last, and is not stored.
struct Row {
  Head at;
  int position;
  bool exists;
};

/// A tile of own rows, and the tiles that stream past it.
template <class C>
class Piece {
 public:
  /// Calls `visit` for each piece of the block.
  template <class Visitor>
  __device__ static void for_each(const Problem& problem, const Visitor& visit) {
    const int tiles = (own_rows(problem) - 1) / C::kOwnRows + 1;
    const u32 blocks = problem.paired ? (tiles + 1) / 2 : tiles;
    const u32 members = C::kOwnsKeys ? 1 : problem.group / problem.interleaved;
    const int nth = blockIdx.x % blocks;
    const u32 head = blockIdx.x / blocks / members;
    const Head at = {int(head / problem.heads), int(head % problem.heads),
                     int(blockIdx.x / blocks % members)};
    // Under a causal mask the last queries and the first keys have the most work, and go first.
    const int heavy = C::kOwnsKeys ? nth : tiles - 1 - nth;
    const int count = problem.paired && 2 * nth + 1 < tiles ? 2 : 1;
#pragma unroll 1
    for (int i = 0; i < count; ++i)
      visit(Piece(problem, at, (i == 0 ? heavy : tiles - 1 - heavy) * C::kOwnRows));
  }

  __device__ Row row(int within) const {
    const int number = min(first_row + within, own_rows(problem) - 1);
    const int position = number / problem.interleaved;
    return {{at.item, at.head, at.member + number - position * problem.interleaved},
            position,
            number == first_row + within};
  }

  /// Reads the offset and the length. Any numbers give tiles that exist, so a block that starts
  /// early may prefetch by them, if it calls this again when they have been written.
  __device__ void find_tiles() {
    constexpr i64 kFar = 1 << 30;
    const auto clamped = [](i64 x, i64 bound) { return min(max(x, -bound), bound); };
    const auto given = [&](const Array& array, i64 otherwise) {
      return array.data != nullptr ? clamped(*array.row<volatile i64>(at, 0), 4 * kFar * kFar)
                                   : otherwise;
    };
    const i64 offset = given(problem.offset, 0);
    length = max(min(given(problem.length, problem.keys), i64(problem.keys)), i64(0));
    ahead_ = problem.causal ? clamped(offset + 1, kFar) : kFar;
    behind_ = problem.window > 0 ? clamped(offset + 1 - problem.window, kFar) : -kFar;

    const int begin = span_of(row(0).position).begin;
    const int end = span_of(row(C::kOwnRows - 1).position).end;
    const bool is_empty = end <= begin || (C::kOwnsKeys && first_row >= length);
    const int all = is_empty ? 0 : (end - begin - 1) / C::kStepRows + 1;
    const int each = (all + problem.parts - 1) / problem.parts;
    const int skipped = min(int(blockIdx.y) * each, all);
    first_streamed = begin + skipped * C::kStepRows;
    tiles = min(each, all - skipped);
    has_one_part = all == each;
  }

  __device__ int existing_rows() const { return min(own_rows(problem) - first_row, C::kOwnRows); }

  /// The streamed positions that an own position meets. Neither end falls as that rises.
  __device__ Span span_of(int position) const {
    if (!C::kOwnsKeys) return {max(position + behind_, 0), min(position + ahead_, length)};
    position = min(position, length - 1);
    return {max(position - ahead_ + 1, 0), min(position - behind_ + 1, problem.queries)};
  }

  /// A step brings one tile of each streamed operand. In the forward pass the values come a step
  /// after their keys, so that one tile's softmax can overlap the matmul of the one before.
  struct Step {
    int number = 0;
    int tile = 0;
    int member = 0;
  };
  __device__ int steps() const {
    if (C::kPass == Pass::forward) return tiles > 0 ? tiles + 1 : 0;
    return C::kOwnsKeys ? tiles * problem.group : tiles;
  }
  __device__ void advance(Step& step) const {
    ++step.number;
    if (++step.tile == tiles && C::kOwnsKeys) step = {step.number, 0, step.member + 1};
  }
  __device__ static int tile_in(Step step, int operand) {
    return C::kPass == Pass::forward ? step.tile - operand : step.tile;
  }
  __device__ bool brings(Step step, int operand) const {
    return u32(tile_in(step, operand)) < u32(tiles);
  }
  __device__ int first_position(Step step, int operand) const {
    return first_streamed + tile_in(step, operand) * C::kStepRows;
  }
  /// Where the scores of this warp's slice begin.
  __device__ int first_of_warp(Step step) const {
    return first_position(step, 0) + C::slice() * C::kTileRows;
  }
  __device__ Head streamed_head(Step step) const { return {at.item, at.head, step.member}; }
  /// The streamed rows from here on count as zeros.
  __device__ int streamed_end() const { return C::kOwnsKeys ? problem.queries : length; }

  const Problem& problem;
  Head at;
  int first_row;
  int length;
  int first_streamed;
  int tiles;
  /// Whether the first part of the keys has all the tiles.
  bool has_one_part;

 private:
  __device__ Piece(const Problem& problem, Head at, int first_row)
      : problem(problem), at(at), first_row(first_row) {
    find_tiles();
  }

  __device__ static int own_rows(const Problem& problem) {
    return C::kOwnsKeys ? problem.keys : problem.queries * problem.interleaved;
  }

  /// Query i sees the keys from i + behind up to i + ahead.
  int behind_;
  int ahead_;
};

}  // namespace mu::attention
