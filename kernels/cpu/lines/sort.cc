#include "muricea/kernels/cpu/lines/sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

#include "muricea/kernels/cpu/lines/keys.h"
#include "muricea/kernels/cpu/lines/radix_sort.h"

namespace muricea::cpu {
namespace {

// A network beats a radix sort up to the first length even for one line, and up to the second if
// there are enough lines to fill its vectors.
constexpr std::int64_t kShortLine = 128;
constexpr std::int64_t kNetworkLengthPerVectorByte = 32;
// A selection pays if at most one in so many elements is wanted.
constexpr std::int64_t kSelectionRatio = 16;

// Hands out consecutive arrays of a thread's scratch memory.
class Room {
 public:
  explicit Room(std::byte* start) : next_(start) {}

  template <class T>
  static std::size_t bytes(std::int64_t count) {
    return round_up(static_cast<std::size_t>(count) * sizeof(T), kNetworkRowBytes);
  }

  template <class T>
  T* take(std::int64_t count) {
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes<T>(count)));
  }

 private:
  std::byte* next_;
};

// Sorts as many lines at once as a vector has lanes. A `Word` holds a key, or a key and then its
// position. A key of 64 bits fills one, so its position goes in a row of its own.
template <class Key, class Word>
class NetworkSorter final : public Sorter {
 public:
  NetworkSorter(const Sort& op, const KernelSet& kernels)
      : op_(op),
        keys_(key_loops<Key>(op.lines.dtype)),
        rows_per_item_(op.gives_positions && !kPacks ? 2 : 1),
        padded_length_(std::max<std::int64_t>(
            length(), std::min<std::int64_t>(kRunStep, kernels.vector_bytes / sizeof(Key)))),
        transpose_(kernels.transpose(sizeof(Key) == 4 ? i32 : i64)),
        network_(kernels.network(sizeof(Word) * rows_per_item_)) {
    for (std::int64_t i = 0; i < kLanes; ++i) line_starts_.push_back(i * length());
    for (std::int64_t i = 0; i < padded_length_; ++i) row_starts_.push_back(i * kLanes);
  }

  const char* method() const override { return "sorting network"; }
  std::int64_t batch_lines() const override { return kLanes * ceil_divide(kShortLine, length()); }
  std::size_t room_bytes(int /*threads*/) const override {
    return 2 * Room::bytes<Key>(batch_keys()) + Room::bytes<Word>(block_words());
  }

  void sort(const std::byte* values, std::byte* results, std::int64_t lines, std::byte* start,
            int /*threads*/) const override {
    Room room(start);
    Key* keys = room.take<Key>(batch_keys());
    Key* sorted = room.take<Key>(batch_keys());
    Word* block = room.take<Word>(block_words());
    // The lanes past the last line are sorted too.
    if (lines < kLanes) std::fill_n(block, block_words(), 0);
    std::fill(keys + lines * length(), keys + round_up(lines, kLanes) * length() + kRunStep, 0);
    keys_.encode(values, keys, lines * length(), op_.descending);
    for (std::int64_t line = 0; line < lines; line += kLanes) {
      const std::int64_t lanes = std::min(kLanes, lines - line);
      Key* own = keys + line * length();
      if (op_.gives_positions) {
        to_columns(own, block, lanes);
        network_(block, length());
        from_columns(block + (rows_per_item_ - 1) * kLanes,
                     reinterpret_cast<std::int64_t*>(results) + line * op_.wanted, lanes);
      } else {
        transpose_(block, kLanes, own, line_starts_.data(), padded_length_, kLanes);
        network_(block, length());
        transpose_(sorted + line * length(), length(), block, row_starts_.data(), kLanes,
                   padded_length_);
      }
    }
    if (op_.gives_positions) return;
    keys_.decode(sorted, results, lines * length());
    keys_.restore_zeros(values, results, lines * length());
  }

 private:
  static constexpr std::int64_t kLanes = kNetworkRowBytes / sizeof(Word);
  static constexpr bool kPacks = sizeof(Word) > sizeof(Key);

  std::int64_t length() const { return op_.lines.length; }
  std::int64_t batch_keys() const { return batch_lines() * length() + kRunStep; }
  std::int64_t block_words() const { return padded_length_ * rows_per_item_ * kLanes; }

  void to_columns(const Key* keys, Word* block, std::int64_t lanes) const {
    const std::int64_t count = length();
    const std::int64_t pitch = rows_per_item_ * kLanes;
    for (std::int64_t i = 0; i < count; ++i, block += pitch) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        const Word key = keys[lane * count + i];
        block[lane] = kPacks ? key << (4 * sizeof(Word)) | i : key;
      }
      if (pitch > kLanes) std::fill_n(block + kLanes, kLanes, i);
    }
  }

  // A word's lowest bits, as many as a key has, are the position.
  void from_columns(const Word* block, std::int64_t* results, std::int64_t lanes) const {
    const std::int64_t count = op_.wanted;
    const std::int64_t pitch = rows_per_item_ * kLanes;
    constexpr std::int64_t kRowsInCache = 128;
    for (std::int64_t begin = 0; begin < count; begin += kRowsInCache) {
      const std::int64_t end = std::min(count, begin + kRowsInCache);
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        for (std::int64_t i = begin; i < end; ++i)
          results[lane * count + i] = static_cast<Key>(block[i * pitch + lane]);
      }
    }
  }

  Sort op_;
  KeyLoops<Key> keys_;
  std::int64_t rows_per_item_;
  /// A line that is shorter than a vector is transposed with the start of the next.
  std::int64_t padded_length_;
  TransposeLoop transpose_;
  NetworkLoop network_;
  /// Where each line of a batch begins, and each row of the block.
  std::vector<std::int64_t> line_starts_;
  std::vector<std::int64_t> row_starts_;
};

// What the sorters of one line at a time share.
template <class Key, class Item>
class LineSorter : public Sorter {
 protected:
  explicit LineSorter(const Sort& op) : op_(op), keys_(key_loops<Key>(op.lines.dtype)) {}

  const std::byte* element(const std::byte* values, std::int64_t position) const {
    return values + position * element_bytes_;
  }

  // Calls `visit(item)` for each element of the range, in order.
  template <class Visit>
  void for_each_item(const std::byte* values, std::int64_t begin, std::int64_t end,
                     Visit visit) const {
    constexpr std::int64_t kBlock = 1024;
    std::array<Key, kBlock> keys;
    for (; begin < end; begin += kBlock) {
      const std::int64_t count = std::min(kBlock, end - begin);
      keys_.encode(element(values, begin), keys.data(), count, op_.descending);
      for (std::int64_t i = 0; i < count; ++i)
        visit(Item{keys[i], static_cast<decltype(Item::position)>(begin + i)});
    }
  }

  void write_positions(const Item* sorted, std::byte* results, int threads) const {
    in_parts(op_.wanted, threads, [=](std::int64_t, std::int64_t begin, std::int64_t end) {
      std::transform(sorted + begin, sorted + end, reinterpret_cast<std::int64_t*>(results) + begin,
                     [](const Item& item) { return item.position; });
    });
  }

  Sort op_;
  KeyLoops<Key> keys_;
  std::int64_t element_bytes_ = static_cast<std::int64_t>(size_of(op_.lines.dtype));
};

template <class Key, class Item>
class RadixSorter final : public LineSorter<Key, Item> {
 public:
  explicit RadixSorter(const Sort& op) : LineSorter<Key, Item>(op) {}

  const char* method() const override { return "radix sort"; }
  std::size_t room_bytes(int threads) const override {
    return 2 * Room::bytes<Item>(this->op_.lines.length) + Room::bytes<RadixCounters>(threads);
  }

  void sort(const std::byte* values, std::byte* results, std::int64_t /*lines*/, std::byte* start,
            int threads) const override {
    const std::int64_t length = this->op_.lines.length;
    Room room(start);
    Item* items = room.take<Item>(length);
    Item* spare = room.take<Item>(length);
    const std::span counters(room.take<RadixCounters>(threads), threads);
    in_parts(length, threads, [&](std::int64_t, std::int64_t begin, std::int64_t end) {
      if constexpr (std::same_as<Item, Key>) {
        this->keys_.encode(this->element(values, begin), items + begin, end - begin, false);
      } else {
        this->for_each_item(values, begin, end,
                            [to = items](Item item) { to[item.position] = item; });
      }
    });
    const Item* sorted = radix_sort(items, spare, length, counters);
    if constexpr (std::same_as<Item, Key>) {
      in_parts(length, threads, [&](std::int64_t, std::int64_t begin, std::int64_t end) {
        this->keys_.decode(sorted + begin, results + begin * this->element_bytes_, end - begin);
      });
      this->keys_.restore_zeros(values, results, length);
    } else {
      this->write_positions(sorted, results, threads);
    }
  }
};

// Elements of one or two bytes have so few keys that a long line is only counted, and then written
// out from the counts.
class CountingSorter final
    : public LineSorter<std::uint32_t, Positioned<std::uint32_t, std::uint32_t>> {
 public:
  explicit CountingSorter(const Sort& op)
      : LineSorter(op), every_key_(key_count(op) * element_bytes_) {
    std::vector<std::uint32_t> keys(key_count(op));
    std::iota(keys.begin(), keys.end(), 0);
    keys_.decode(keys.data(), every_key_.data(), key_count(op));
  }

  static std::int64_t key_count(const Sort& op) {
    return std::int64_t{1} << 8 * size_of(op.lines.dtype);
  }

  const char* method() const override { return "counting sort"; }
  std::size_t room_bytes(int threads) const override {
    return threads * Room::bytes<std::uint32_t>(key_count(op_));
  }

  void sort(const std::byte* values, std::byte* results, std::int64_t /*lines*/, std::byte* start,
            int threads) const override {
    const std::int64_t keys = key_count(op_);
    auto* counts = reinterpret_cast<std::uint32_t*>(start);
    in_parts(op_.lines.length, threads,
             [&](std::int64_t part, std::int64_t begin, std::int64_t end) {
               std::uint32_t* own = counts + part * keys;
               std::fill_n(own, keys, 0);
               for_each_item(values, begin, end, [own](auto item) { ++own[item.key]; });
             });
    for (int part = 1; part < threads; ++part)
      std::transform(counts, counts + keys, counts + part * keys, counts, std::plus());
    element_bytes_ == 1 ? write<std::uint8_t>(counts, results)
                        : write<std::uint16_t>(counts, results);
    keys_.restore_zeros(values, results, op_.lines.length);
  }

 private:
  // A few copies are written whatever the count is, since a loop over it would be hard to predict.
  // Later keys overwrite those that were too many.
  template <class Bits>
  void write(const std::uint32_t* counts, std::byte* results) const {
    constexpr std::uint32_t kFew = 16 / sizeof(Bits);
    const auto* element = reinterpret_cast<const Bits*>(every_key_.data());
    auto* to = reinterpret_cast<Bits*>(results);
    for (Bits* const end = to + op_.lines.length; to < end; to += *counts++, ++element) {
      if (*counts <= kFew && end - to >= kFew) {
        std::fill_n(to, kFew, Bits(*element));
      } else {
        std::fill_n(to, *counts, Bits(*element));
      }
    }
  }

  /// The element that each key stands for.
  std::vector<std::byte> every_key_;
};

// The first k elements of a line all lie in the k groups of neighbours whose best elements come
// first, and none comes after the last of those. So one quick read finds each group's best, and few
// elements are left to sort.
template <class Key, class Item>
class Selector final : public LineSorter<Key, Item> {
 public:
  explicit Selector(const Sort& op)
      : LineSorter<Key, Item>(op),
        group_(group_size(op)),
        groups_(ceil_divide(op.lines.length, group_)),
        most_candidates_(op.wanted * group_) {}

  const char* method() const override { return "selection"; }
  std::size_t room_bytes(int threads) const override {
    return 2 * Room::bytes<Key>(groups_) + 2 * Room::bytes<Item>(most_candidates_) +
           Room::bytes<RadixCounters>(threads);
  }

  void sort(const std::byte* values, std::byte* results, std::int64_t /*lines*/, std::byte* start,
            int threads) const override {
    const Sort& op = this->op_;
    Room room(start);
    Key* best = room.take<Key>(groups_);
    in_parts(groups_, threads, [&](std::int64_t, std::int64_t begin, std::int64_t end) {
      const std::int64_t count = std::min(end * group_, op.lines.length) - begin * group_;
      this->keys_.least(this->element(values, begin * group_), best + begin, count, group_,
                        op.descending);
    });

    Key* ranked = room.take<Key>(groups_);
    std::copy_n(best, groups_, ranked);
    std::nth_element(ranked, ranked + op.wanted - 1, ranked + groups_);
    const Key threshold = ranked[op.wanted - 1];
    std::int64_t ties = std::count(ranked, ranked + op.wanted, threshold);

    Item* items = room.take<Item>(most_candidates_);
    std::int64_t count = 0;
    for (std::int64_t g = 0; g < groups_; ++g) {
      if (best[g] > threshold || (best[g] == threshold && --ties < 0)) continue;
      this->for_each_item(values, g * group_, std::min((g + 1) * group_, op.lines.length),
                          [&](Item item) {
                            items[count] = item;
                            count += item.key <= threshold ? 1 : 0;
                          });
    }

    if (count <= kShortLine) {
      std::sort(items, items + count, [](const Item& a, const Item& b) {
        return std::tie(a.key, a.position) < std::tie(b.key, b.position);
      });
    } else {
      Item* spare = room.take<Item>(most_candidates_);
      items = radix_sort(items, spare, count, {room.take<RadixCounters>(threads), 1});
    }
    this->write_positions(items, results, 1);
  }

 private:
  // Ranking a group costs as much as reading about 16 elements again. The size balances the two,
  // and leaves at least twice as many groups as are wanted.
  static std::int64_t group_size(const Sort& op) {
    const double ratio = static_cast<double>(op.lines.length) / static_cast<double>(op.wanted);
    return static_cast<std::int64_t>(std::min(std::sqrt(16 * ratio), ratio / 2)) / 8 * 8;
  }

  std::int64_t group_;
  std::int64_t groups_;
  std::int64_t most_candidates_;
};

template <class Key, class Position>
std::unique_ptr<Sorter> position_sorter(const Sort& op, bool selects) {
  using Item = Positioned<Key, Position>;
  if (selects) return std::make_unique<Selector<Key, Item>>(op);
  return std::make_unique<RadixSorter<Key, Item>>(op);
}

template <class Key>
std::unique_ptr<Sorter> sorter_with(const Sort& op, const KernelSet& kernels) {
  const std::int64_t length = op.lines.length;
  const bool selects = length > kShortLine && op.wanted * kSelectionRatio <= length;
  // With narrower vectors, or keys that need fewer passes, a radix sort wins sooner.
  const std::int64_t longest =
      kNetworkLengthPerVectorByte * kernels.vector_bytes / (size_of(op.lines.dtype) <= 2 ? 8 : 1);
  const bool fills_vectors = op.lines.outer >= 8;
  if (!op.gives_positions && size_of(op.lines.dtype) <= 2 && length <= UINT32_MAX &&
      2 * length > CountingSorter::key_count(op)) {
    return std::make_unique<CountingSorter>(op);
  }
  if (!selects && length <= (fills_vectors ? longest : kShortLine)) {
    if (op.gives_positions) return std::make_unique<NetworkSorter<Key, std::uint64_t>>(op, kernels);
    return std::make_unique<NetworkSorter<Key, Key>>(op, kernels);
  }
  if (!op.gives_positions) return std::make_unique<RadixSorter<Key, Key>>(op);
  return length <= UINT32_MAX ? position_sorter<Key, Key>(op, selects)
                              : position_sorter<Key, std::uint64_t>(op, selects);
}

}  // namespace

std::unique_ptr<Sorter> sorter_for(const Sort& op, const KernelSet& kernels) {
  return size_of(op.lines.dtype) == 8 ? sorter_with<std::uint64_t>(op, kernels)
                                      : sorter_with<std::uint32_t>(op, kernels);
}

}  // namespace muricea::cpu
