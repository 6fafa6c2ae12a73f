#include "muricea/bench/data.h"

#include <algorithm>
#include <random>
#include <thread>

namespace bench {

Array normal(const muricea::Shape& shape, float deviation) {
  // Drawing is slower than most workloads, so pieces are drawn side by side.
  constexpr std::size_t kPieces = 16;
  static std::uint64_t seed = 0;
  Array array{shape, std::vector<float>(static_cast<std::size_t>(shape.count()))};
  {
    std::vector<std::jthread> threads;
    for (std::size_t piece = 0; piece < kPieces; ++piece) {
      float* begin = array.values.data() + array.values.size() * piece / kPieces;
      float* end = array.values.data() + array.values.size() * (piece + 1) / kPieces;
      threads.emplace_back([=, engine = std::mt19937_64(++seed)]() mutable {
        std::normal_distribution<float> draw(0, deviation);
        std::generate(begin, end, [&] { return draw(engine); });
      });
    }
  }
  return array;
}

}  // namespace bench
