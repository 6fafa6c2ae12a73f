// The random choices that programs are made of.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace bench {

/// It uses none of the standard distributions, so a seed means the same with every compiler. For
/// the same reason, callers never draw twice in one expression.
class Draw {
 public:
  /// A program's largest array has up to `most_elements`, and at least a 64th of that.
  Draw(std::uint64_t seed, std::int64_t most_elements);

  /// The number of elements that the program's largest array should have, roughly.
  std::int64_t elements() const { return elements_; }

  std::int64_t between(std::int64_t low, std::int64_t high);
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// A size whose logarithm is uniform. Half of the sizes are rounded, as in `about`.
  std::int64_t size(std::int64_t low, std::int64_t high);
  /// Either the size itself, which is as likely odd as even, or a round number a little below it.
  std::int64_t about(std::int64_t size);
  /// A shape of about `count` elements, whose axes are short, middling and long, in any order.
  muricea::Shape shape(std::int64_t rank, std::int64_t count);
  /// The numbers below `count`, in any order.
  std::vector<std::int64_t> shuffled(std::int64_t count);

  /// Half of the time these give f32.
  muricea::DType float_dtype();
  muricea::DType any_dtype();

 private:
  double fraction();

  std::mt19937_64 engine_;
  std::int64_t elements_;
};

}  // namespace bench
