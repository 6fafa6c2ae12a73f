// Memory that will soon be needed. A loop fetches it a little at a time while it computes, since a
// burst of prefetches would stall it just as the loads would.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace muricea::cpu {

class PrefetchList {
 public:
  struct Run {
    const std::byte* begin;
    const std::byte* end;
  };

  // NOLINTNEXTLINE(*-member-init, *-equals-default): only the first `count_` runs are read
  PrefetchList() {}

  /// Adds `rows` runs of `length` bytes, as far as there is room.
  void add(const void* first, std::int64_t length, std::int64_t rows = 1, std::int64_t pitch = 0) {
    if (pitch == length) length *= std::exchange(rows, 1);
    for (std::int64_t row = 0; row < rows && length > 0 && count_ < kMostRuns; ++row) {
      const std::byte* begin = static_cast<const std::byte*>(first) + row * pitch;
      runs_[count_++] = {begin, begin + length};
    }
  }

  const Run* begin() const { return runs_.data(); }
  const Run* end() const { return begin() + count_; }

 private:
  static constexpr int kMostRuns = 64;

  std::array<Run, kMostRuns> runs_;
  int count_ = 0;
};

/// Works through a list, two cache lines at a time.
class PrefetchCursor {
 public:
  explicit PrefetchCursor(const PrefetchList& list) : next_(list.begin()), last_(list.end()) {}

  void step() {
    constexpr int kLine = 64;
    if (run_.begin >= run_.end) {
      if (next_ == last_) return;
      run_ = *next_++;
    }
    __builtin_prefetch(run_.begin, 0, 2);
    __builtin_prefetch(run_.begin + kLine, 0, 2);
    run_.begin += kLine + kLine;
  }

 private:
  const PrefetchList::Run* next_;
  const PrefetchList::Run* last_;
  PrefetchList::Run run_ = {};
};

}  // namespace muricea::cpu
