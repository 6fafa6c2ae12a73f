// Sums of floats by index, with the same bits on every run. Float atomics round in the order in
// which they happen to arrive, so the terms are added as integers instead: see fixed_point.cuh.
//
// That needs a top for each sum. `measure` finds each destination's largest exponent, and `add`
// scales its terms by that, so a small sum is not lost beside a large one. But both pay for a
// random access at each point, so a large scatter first tries to do with one pass. `sample` guesses
// one top for all destinations from a few values, and `add_by_guess` adds under it. If every term
// fitted without the loss of a bit, as in most data, the sums are exact and the two careful stages
// return at once. Which way is taken depends only on the data.
//
// The scratch holds a `Guess`, and then an array like the output for each digit. Until `finish`,
// each element of the output holds its own top.
#pragma once

#include "scatter/fixed_point.cuh"
#include "scatter/target.cuh"
#include "scatter/tile.cuh"

namespace mu {

struct alignas(16) Guess {
  u32 largest_exponent;
  /// Whether a term did not fit under the guessed top.
  u32 missed;
};

/// Only the first `SharedDigits` digits go through shared memory.
template <class Target, Sharing How, Real T, int SharedDigits>
class FloatSum {
  using Fixed = FixedPoint<T>;
  using Tile = typename Target::Tile;
  using Tops = Accumulators<Tile, How, u32, u32, true>;
  using Sums = Accumulators<Tile, How, u64, u64, false, Fixed::kDigits, SharedDigits>;

 public:
  __device__ explicit FloatSum(const Target& target)
      : target_(target),
        tile_(target.tile),
        words_(target.words),
        fixed_(int(words_.digit_bits)),
        guess_(reinterpret_cast<Guess*>(target.tile.scratch())),
        sums_(reinterpret_cast<u64*>(guess_ + 1)) {}

  template <class Points>
  __device__ void run(Stage stage, const Points& points) const {
    if constexpr (How == Sharing::whole_rows) {
      sum_whole_rows(points);
    } else if (stage == Stage::clear) {
      Target::clear(guess_, sizeof(Guess) + (words_.guesses ? sum_bytes() : 0));
      Target::clear(target_.output.data, words_.results * sizeof(T));
    } else if (stage == Stage::finish) {
      finish();
    } else if ((stage == Stage::measure || stage == Stage::add) && guessed_right()) {
      return;
    } else if (stage == Stage::sample) {
      sample(points);
    } else if (stage == Stage::measure) {
      measure(points);
    } else {
      add(stage == Stage::add_by_guess, points);
    }
  }

 private:
  // The guess leaves room for values 256 times the sample's largest.
  static constexpr int kHeadroom = 8;
  static constexpr int kSamplingThreads = 64;
  static constexpr int kCellsPerElement = sizeof(T) / sizeof(u32);

  __device__ i64 sum_bytes() const { return words_.results * Fixed::kDigits * sizeof(u64); }
  __device__ bool guessed_right() const { return words_.guesses && guess_->missed == 0; }
  __device__ int guessed_top() const {
    return min(int(guess_->largest_exponent) + kHeadroom, Fixed::kInfinite - 1);
  }

  __device__ RowTotals<u32> row_of_tops() const {
    return {reinterpret_cast<u32*>(target_.template row_in<T>(target_.output.data)),
            words_.stride * kCellsPerElement, 0};
  }

  template <class Updates>
  __device__ void add_exponents(Tops& tops, const Updates& at) const {
    target_.for_each_point(at.indices, [&](int i, bool counts, auto destination) {
      tops.add(counts, destination, {u32(Fixed::exponent(at.values[i]))});
    });
  }

  // The sample is the first fragment of a few threads of each block.
  template <class Points>
  __device__ void sample(const Points& points) const {
    if (threadIdx.x >= kSamplingThreads) return;
    tile_.rewind();
    const auto at = points();
    u32 largest = 0;
    target_.for_each_point(at.indices, [&](int i, bool counts, auto) {
      if (counts) largest = max(largest, u32(Fixed::exponent(at.values[i])));
    });
    for (int distance = 16; distance > 0; distance /= 2) {
      largest = max(largest, __shfl_xor_sync(~0U, largest, distance));
    }
    u32* all = &guess_->largest_exponent;
    if (threadIdx.x % 32 == 0 && largest > *all) atomicMax(all, largest);
  }

  template <class Points>
  __device__ void measure(const Points& points) const {
    Tops tops(words_.shared, row_of_tops());
    for (tile_.rewind(); tile_.more(); tile_.advance()) add_exponents(tops, points());
    tops.flush(target_.size());
    Target::clear(sums_, sum_bytes());
  }

  // The two stages that add share one copy of the code, which is quicker to compile.
  template <class Points>
  __device__ void add(bool by_guess, const Points& points) const {
    Sums sums(words_.shared, {target_.template row_in<u64>(sums_), words_.stride, words_.results});
    const int guessed = guessed_top();
    bool fits = true;
    // After a miss, the rest of the stage would be wasted.
    for (tile_.rewind(); tile_.more() && fits; tile_.advance()) {
      const auto at = points();
      FragmentOf<Tile, T> scaled;
      if (by_guess) {
        target_.for_each_point(at.indices, [&](int i, bool counts, auto) {
          scaled.values[i] = fixed_.scaled(at.values[i], guessed);
          fits &= !counts | at.values[i] == 0 | fixed_.holds(scaled[i]);
        });
      } else {
        const RowTotals<u32> tops = row_of_tops();
        target_.for_each_point(at.indices, [&](int i, bool counts, auto destination) {
          const int top = counts ? tops.first[destination * tops.stride] : 0;
          scaled.values[i] = fixed_.scaled_or_counted(at.values[i], top);
        });
      }
      target_.check_each_point(at.indices, [&](int i, bool counts, auto destination) {
        sums.add(counts, destination, fixed_.digits(scaled[i]));
      });
    }
    if (!fits) guess_->missed = 1;
    sums.flush(target_.size());
  }

  __device__ void finish() const {
    T* output = static_cast<T*>(target_.output.data);
    const int guessed = guessed_right() ? guessed_top() : -1;
    Target::in_parallel(words_.results, [&](i64 i) {
      typename Fixed::Digits sums;
#pragma unroll
      for (int digit = 0; digit < Fixed::kDigits; ++digit) {
        sums.values[digit] = sums_[digit * words_.results + i];
      }
      output[i] = fixed_.value(sums, guessed >= 0 ? guessed : bit_cast<int>(output[i]));
    });
  }

  // A block that has whole rows needs no other launch, and no global memory but its results.
  template <class Points>
  __device__ void sum_whole_rows(const Points& points) const {
    Tops tops(words_.shared, {});
    Sums sums(words_.shared, {}, tops.cell_count());
    for (tile_.rewind(); tile_.more(); tile_.advance()) add_exponents(tops, points());
    tops.settle();
    tops.gather_copies();
    for (tile_.rewind(); tile_.more(); tile_.advance()) {
      const auto at = points();
      target_.check_each_point(at.indices, [&](int i, bool counts, auto destination) {
        if (!counts) return;
        const T scaled = fixed_.scaled_or_counted(at.values[i], tops.largest(destination));
        sums.add(true, destination, fixed_.digits(scaled));
      });
    }
    sums.settle();
    target_.template store_row<T>(
        [&](int i) { return fixed_.value(sums.collected(i), tops.largest(i)); });
  }

  const Target& target_;
  Tile& tile_;
  const ScatterWords& words_;
  Fixed fixed_;
  Guess* guess_;
  u64* sums_;
};

}  // namespace mu
