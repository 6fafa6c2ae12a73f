#include "muricea/kernels/cpu/lines/sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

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
        network_(kernels.network(sizeof(Word) * rows_per_item_)) {}

  const char* method() const override { return "sorting network"; }
  std::int64_t batch_lines() const override { return kLanes * ceil_divide(kShortLine, length()); }
  std::size_t room_bytes(int /*threads*/) const override {
    return Room::bytes<Key>(batch_lines() * length()) + Room::bytes<Word>(block_words());
  }

  void sort(const std::byte* values, std::byte* results, std::int64_t lines, std::byte* start,
            int /*threads*/) const override {
    Room room(start);
    Key* keys = room.take<Key>(batch_lines() * length());
    Word* block = room.take<Word>(block_words());
    if (lines < kLanes) std::fill_n(block, block_words(), 0);
    keys_.encode(values, keys, lines * length(), op_.descending);
    for (std::int64_t line = 0; line < lines; line += kLanes) {
      const std::int64_t lanes = std::min(kLanes, lines - line);
      Key* own = keys + line * length();
      to_columns(own, block, lanes);
      network_(block, length());
      if (op_.gives_positions) {
        from_columns(block + (rows_per_item_ - 1) * kLanes,
                     reinterpret_cast<std::int64_t*>(results) + line * op_.wanted, lanes);
      } else {
        from_columns(block, own, lanes);
      }
    }
    if (op_.gives_positions) return;
    keys_.decode(keys, results, lines * length());
    keys_.restore_zeros(values, results, lines * length());
  }

 private:
  static constexpr std::int64_t kLanes = kNetworkRowBytes / sizeof(Word);
  static constexpr bool kPacks = sizeof(Word) > sizeof(Key);

  std::int64_t length() const { return op_.lines.length; }
  std::int64_t block_words() const { return length() * rows_per_item_ * kLanes; }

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

  // A word's lowest bits, as many as a key has, are the key if it is alone, and else the position.
  template <class Result>
  void from_columns(const Word* block, Result* results, std::int64_t lanes) const {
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
  NetworkLoop network_;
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
