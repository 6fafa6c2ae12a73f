// The softmax of attention, on one tile of scores at a time. A score of +∞ counts as the largest
// float, so that several of them share the weight.
#include <algorithm>
#include <cmath>
#include <limits>

#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/map_loops.h"
#include "muricea/kernels/cpu/vector_math.h"

namespace muricea::cpu {
namespace {

// exp(score - peak). The comparison is in the order that lets NaN through.
template <class P>
P weight_of(const P& score, const P& peak) {
  const P most = packet::all<P>(std::numeric_limits<packet::ScalarOf<P>>::max());
  return packet::exp(Eigen::internal::psub(most < score ? most : score, peak));
}

// The maximum ignores NaN, which reaches the total through its own weight.
template <class T>
[[gnu::flatten]] void advance_softmax(const ScoreRows& tile, const RunningSoftmax& running) {
  using namespace Eigen::internal;  // NOLINT(google-build-using-namespace): the packet functions
  using P = PacketOf<T>;
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  const std::int64_t columns = tile.columns;
  auto* peaks = static_cast<T*>(running.peaks);
  auto* totals = static_cast<T*>(running.totals);
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const T* scores = static_cast<T*>(tile.scores) + row * columns;
    P highest = pset1<P>(peaks[row]);
    for (std::int64_t j = 0; j < columns; j += kPacketWidth<T>) {
      const P score = pload<P>(scores + j);
      highest = score > highest ? score : highest;
    }
    const T peak = std::min(predux_max(highest), std::numeric_limits<T>::max());
    if (peak > peaks[row] && peaks[row] != kLowest) {
      const T factor = std::exp(peaks[row] - peak);
      T* sums = static_cast<T*>(running.sums) + row * running.width;
      for (std::int64_t j = 0; j < running.width; ++j) sums[j] *= factor;
      totals[row] *= factor;
    }
    peaks[row] = peak;
  }
  // In a loop of their own, the exponentials of a row do not wait for its maximum.
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    T* scores = static_cast<T*>(tile.scores) + row * columns;
    const P peak = pset1<P>(peaks[row] == kLowest ? 0 : peaks[row]);
    P total = pset1<P>(0);
#pragma GCC unroll 2
    for (std::int64_t j = 0; j < columns; j += kPacketWidth<T>) {
      const P weight = weight_of(pload<P>(scores + j), peak);
      pstore(scores + j, weight);
      total = padd(total, weight);
    }
    totals[row] += predux(total);
  }
}

template <class T>
[[gnu::flatten]] void differentiate_softmax(const ScoreRows& tile, const SoftmaxGradient& with) {
  using namespace Eigen::internal;  // NOLINT(google-build-using-namespace): the packet functions
  using P = PacketOf<T>;
  const P hidden = pset1<P>(-std::numeric_limits<T>::infinity());
  auto* scores = static_cast<T*>(tile.scores);
  auto* gradients = static_cast<T*>(with.gradients);
  const auto* slopes = static_cast<const T*>(with.slopes);
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const P peak = pset1<P>(static_cast<const T*>(with.peaks)[row]);
    const P inverse_total = pset1<P>(static_cast<const T*>(with.inverse_totals)[row]);
    const P delta = pset1<P>(static_cast<const T*>(with.deltas)[row]);
    const std::int64_t end = (row + 1) * tile.columns;
    for (std::int64_t i = row * tile.columns; i < end; i += kPacketWidth<T>) {
      const P score = pload<P>(scores + i);
      const P share = pmul(weight_of(score, peak), inverse_total);
      P gradient = pmul(share, psub(pload<P>(gradients + i), delta));
      if (slopes != nullptr) gradient = pmul(gradient, pload<P>(slopes + i));
      pstore(scores + i, share);
      pstore(gradients + i, score == hidden ? pset1<P>(0) : gradient);
    }
  }
}

}  // namespace

SoftmaxLoops find_softmax(DType scores) {
  if (scores == f32) return {advance_softmax<float>, differentiate_softmax<float>};
  return {advance_softmax<double>, differentiate_softmax<double>};
}

}  // namespace muricea::cpu
