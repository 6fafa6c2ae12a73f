// The loops that add a block to the running states of its rows. A block is [outer][length][lanes],
// and its shape decides which way the vectors lie, so that they are full whatever the sizes are.
#include <algorithm>
#include <array>
#include <limits>

#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/reducers.h"

namespace muricea::cpu {
namespace {

template <class R, int N>
using StateOf = typename R::template State<N>;

template <class R, class Function>
auto for_each_field(const Function& field) {
  if constexpr (R::kFields == 1) {
    return std::array{field(0)};
  } else {
    return std::array{field(0), field(1)};
  }
}

// The states of some rows in memory. Each field has an array of its own, so that the states of
// neighbouring rows load as vectors.
template <class R>
struct States {
  typename R::Word* words;
  std::int64_t rows;

  States(const void* memory, std::int64_t count)
      : words(static_cast<typename R::Word*>(const_cast<void*>(memory))), rows(count) {}

  template <int N = 1>
  StateOf<R, N> load(std::int64_t row) const {
    return for_each_field<R>([&](int field) { return load_lanes<N>(words + field * rows + row); });
  }
  template <int N = 1>
  void store(std::int64_t row, const StateOf<R, N>& state) const {
    store_lanes<N>(words + row, state[0]);
    if constexpr (R::kFields > 1) store_lanes<N>(words + rows + row, state[1]);
  }
  void add(std::int64_t row, const StateOf<R, 1>& more) const {
    store(row, R::combine(load(row), more));
  }
};

template <class R>
class Accumulator {
  using T = typename R::Value;
  using Word = typename R::Word;
  static constexpr int kWidth = R::kWidth;
  using Vector = StateOf<R, kWidth>;
  // The lanes of a vector along a row have to be combined, which costs more with a larger state.
  static constexpr int kShortestRowAlong = R::kFields > 1 && kWidth > 1 ? 16 : kWidth;

 public:
  Accumulator(void* states, BlockShape shape, std::int64_t position)
      : states_(states, shape.rows()), shape_(shape), position_(position) {}

  void add(const T* block) const {
    if (shape_.lanes >= kWidth && (shape_.lanes > 1 || shape_.length == 1)) {
      for (std::int64_t outer = 0; outer < shape_.outer; ++outer) {
        add_columns(outer * shape_.lanes, block + outer * shape_.length * shape_.lanes);
      }
    } else if (shape_.lanes == 1 && shape_.length >= kShortestRowAlong) {
      for (std::int64_t row = 0; row < shape_.outer; ++row)
        add_row(row, block + row * shape_.length);
    } else if constexpr (kWidth > 1) {
      shape_.lanes == 1 ? add_short_rows(block) : add_narrow_columns(block);
    }
  }

  /// Reduces at least `kWidth` consecutive values.
  static StateOf<R, 1> of_row(const T* x, std::int64_t count, std::int64_t position) {
    const auto lane = make_lanes<Word, kWidth>([](int i) { return i; });
    const auto at = [&](std::int64_t i) {
      return R::template lift<kWidth>(load_lanes<kWidth>(x + i), position + i, lane);
    };
    Vector all = fold(count / kWidth, [&](std::int64_t i) { return at(i * kWidth); });
    if constexpr (kWidth > 1) {
      // The last vector overlaps the one before it, and the lanes that it repeats are blanked.
      if (const auto rest = static_cast<int>(count % kWidth); rest > 0) {
        const Vector last = at(count - kWidth);
        all = R::combine(all, for_each_field<R>([&](int field) {
                           return lane >= static_cast<Word>(kWidth - rest)
                                      ? last[field]
                                      : same_lanes<Word, kWidth>(R::none()[field]);
                         }));
      }
    }
    return of_all_lanes<kWidth>(all);
  }

 private:
  // Combines `count` states, at least one. Four at a time are combined as a tree, which hides the
  // latency of the chain.
  template <class Function>
  static auto fold(std::int64_t count, const Function& state) {
    const auto combine = [](auto a, auto b) {
      if constexpr (requires { R::combine_in_block(a, b); }) {
        return R::combine_in_block(a, b);
      } else {
        return R::combine(a, b);
      }
    };
    auto all = state(0);
    std::int64_t i = 1;
    for (; i + 4 <= count; i += 4) {
      all = combine(all,
                    combine(combine(state(i), state(i + 1)), combine(state(i + 2), state(i + 3))));
    }
    for (; i < count; ++i) all = combine(all, state(i));
    return all;
  }

  // Combines the first `Count` lanes, by halves.
  template <int Count>
  static StateOf<R, 1> of_all_lanes(const Vector& all) {
    if constexpr (kWidth == 1) {
      return all;
    } else if constexpr (Count == 1) {
      return for_each_field<R>([&](int field) { return all[field][0]; });
    } else {
      return of_all_lanes<Count / 2>(R::combine(all, for_each_field<R>([&](int field) {
                                                  return make_lanes<Word, kWidth>([&](int i) {
                                                    return all[field][i ^ (Count / 2)];
                                                  });
                                                })));
    }
  }

  // A vector lies along the row.
  void add_row(std::int64_t row, const T* x) const {
    if constexpr (requires { typename R::Screen; }) {
      static_assert(kShortestRowAlong >= R::Screen::kWidth, "the row must fill a vector");
      if (position_ > 0) {
        const T extreme = Accumulator<typename R::Screen>::of_row(x, shape_.length, 0)[0];
        if (!R::is_beaten(states_.load(row), extreme)) return;
      }
    }
    states_.add(row, of_row(x, shape_.length, position_));
  }

  // Adds to the states of `count` rows from `first` on, a vector of rows at a time. `values(row,
  // i)` gives their values at one position, with `row` counted from the first.
  template <class Function>
  void add_across_rows(std::int64_t first, std::int64_t count, const Function& values) const {
    const auto lifted = [&](std::int64_t row, std::int64_t i) {
      return R::template lift<kWidth>(values(row, i), position_ + i, Lanes<Word, kWidth>{});
    };
    const auto add_vector = [&](std::int64_t row, const Vector& before, const Vector& more) {
      states_.template store<kWidth>(first + row, R::combine(before, more));
    };
    const auto state = [&](std::int64_t row) { return states_.template load<kWidth>(first + row); };
    // The last vector overlaps the one before it. It starts from the states as they are now, so the
    // rows that it repeats get the same result twice.
    const std::int64_t last = count - kWidth;
    const Vector of_last = state(last);
    std::int64_t row = 0;
    if (shape_.length == 1) {
#pragma GCC unroll 2
      for (; row < last; row += kWidth) add_vector(row, state(row), lifted(row, 0));
    }
    for (; row < count; row += kWidth) {
      const std::int64_t at = std::min(row, last);
      add_vector(at, at == last ? of_last : state(at),
                 fold(shape_.length, [&](std::int64_t i) { return lifted(at, i); }));
    }
  }

  void add_columns(std::int64_t first, const T* x) const {
    add_across_rows(first, shape_.lanes, [x, pitch = shape_.lanes](auto row, auto i) {
      return load_lanes<kWidth>(x + i * pitch + row);
    });
  }

  // A vector lies across short rows, and is loaded value by value.
  void add_short_rows(const T* x) const {
    if (shape_.outer < kWidth) return add_narrow_columns(x);
    add_across_rows(0, shape_.outer, [x, pitch = shape_.length](auto row, auto i) {
      return make_lanes<T, kWidth>([&](int lane) { return x[(row + lane) * pitch + i]; });
    });
  }

  // With fewer lanes than a vector has, a vector takes as many positions of all of them as fit. Any
  // lanes that are left over hold values of the next position, and are ignored.
  void add_narrow_columns(const T* block) const {
    const auto lanes = static_cast<int>(shape_.lanes);
    const int positions = kWidth / lanes;
    const std::int64_t pitch = std::int64_t{positions} * lanes;
    const std::int64_t slab = shape_.length * lanes;
    const std::int64_t vectors = slab < kWidth ? 0 : (slab - kWidth) / pitch + 1;
    // The quotient is exact for numbers this small, and takes one instruction for all lanes.
    const auto further =
        make_lanes<Word, kWidth>([share = 256 / lanes + 1](int i) { return (i * share) >> 8; });
    for (std::int64_t outer = 0; outer < shape_.outer; ++outer) {
      const T* x = block + outer * slab;
      Vector all;
      if (vectors > 0) {
        all = fold(vectors, [&](std::int64_t i) {
          return R::template lift<kWidth>(load_lanes<kWidth>(x + i * pitch),
                                          position_ + i * positions, further);
        });
      }
      for (int lane = 0; lane < lanes; ++lane) {
        StateOf<R, 1> state = states_.load(outer * lanes + lane);
        for (int i = lane; vectors > 0 && i < pitch; i += lanes) {
          state = R::combine(state, for_each_field<R>([&](int field) { return all[field][i]; }));
        }
        for (std::int64_t i = vectors * positions; i < shape_.length; ++i) {
          state =
              R::combine(state, R::template lift<1>(x[i * lanes + lane], position_ + i, Word{}));
        }
        states_.store(outer * lanes + lane, state);
      }
    }
  }

  States<R> states_;
  BlockShape shape_;
  std::int64_t position_;
};

// With everything inlined, the compiler knows that no store changes the accumulator's fields.
template <class R>
[[gnu::flatten]] void accumulate(void* states, const void* block, BlockShape shape,
                                 std::int64_t position) {
  Accumulator<R>(states, shape, position).add(static_cast<const typename R::Value*>(block));
}

template <class R>
ReduceLoops loops() {
  return {
      .state_bytes = sizeof(R::none()),
      .start =
          [](void* states, std::int64_t rows) {
            for (int field = 0; field < R::kFields; ++field) {
              std::fill_n(States<R>(states, rows).words + field * rows, rows, R::none()[field]);
            }
          },
      .accumulate = accumulate<R>,
      .combine =
          [](void* states, const void* later, std::int64_t rows) {
            for (std::int64_t row = 0; row < rows; ++row) {
              States<R>(states, rows).add(row, States<R>(later, rows).load(row));
            }
          },
      .finish =
          [](void* row_values, const void* states, std::int64_t rows) {
            auto* out = static_cast<decltype(R::finish(R::none()))*>(row_values);
            const States<R> all(states, rows);
            for (std::int64_t row = 0; row < rows; ++row) out[row] = R::finish(all.load(row));
          },
  };
}

template <class T>
ReduceLoops sum_loops() {
  if constexpr (std::integral<T>) {
    return loops<reducer::WideSum<T, T>>();
  } else if constexpr (std::same_as<T, float>) {
    return loops<reducer::WideSum<T, double>>();
  } else if constexpr (std::same_as<T, std::complex<float>>) {
    return loops<reducer::WideSum<T, std::complex<double>>>();
  } else {
    return loops<reducer::CompensatedSum<T>>();
  }
}

template <class T, bool Largest>
ReduceLoops position_loops(std::int64_t row_length) {
  if constexpr (sizeof(T) == sizeof(std::int32_t)) {
    if (row_length < INT32_MAX) return loops<reducer::ArgExtreme<T, std::int32_t, Largest>>();
  }
  return loops<reducer::ArgExtreme<T, std::int64_t, Largest>>();
}

}  // namespace

ReduceLoops find_wide_sum(DType result, bool of_squares) {
  if (result == i64) return loops<reducer::WideSum<std::int32_t, std::int64_t, std::int64_t>>();
  return of_squares ? loops<reducer::SumOfSquares>()
                    : loops<reducer::WideSum<float, double, double>>();
}

ReduceLoops find_blockwise_sum(bool of_squares) {
  return of_squares ? loops<reducer::BlockwiseSum<true>>() : loops<reducer::BlockwiseSum<false>>();
}

ReduceLoops find_reduce(Reducer reducer, DType operand, std::int64_t row_length) {
  return visit_computed(operand, [=]<class T>() -> ReduceLoops {
    if constexpr (!Complex<T>) {
      switch (reducer) {
        case Reducer::sum: break;
        case Reducer::prod: return loops<reducer::Prod<T>>();
        case Reducer::max: return loops<reducer::Extreme<T, true>>();
        case Reducer::min: return loops<reducer::Extreme<T, false>>();
        case Reducer::argmax: return position_loops<T, true>(row_length);
        case Reducer::argmin: return position_loops<T, false>(row_length);
      }
    }
    if (reducer != Reducer::sum) throw InternalError("complex numbers can only be summed");
    return sum_loops<T>();
  });
}

}  // namespace muricea::cpu
