// A plain parallel loop, for the benchmarks' own work: making data, and computing references.
#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

namespace bench {

/// Calls `work(i)` for each i below `count`. Each thread takes one run of consecutive indices.
/// `work` must not throw.
template <class Work>
void in_parallel(std::int64_t count, const Work& work) {
  static const std::int64_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  const std::int64_t parts = std::min(cores, count);
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(parts));
  for (std::int64_t part = 0; part < parts; ++part) {
    threads.emplace_back([&work, begin = count * part / parts, end = count * (part + 1) / parts] {
      for (std::int64_t i = begin; i < end; ++i) work(i);
    });
  }
}

}  // namespace bench
