// Sorting networks that work on many lines at once, one in each lane of a vector.
#include <bit>
#include <cstdint>

#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/map_loops.h"

namespace muricea::cpu {
namespace {

template <class Word>
struct NetworkRow {
  using Vector [[gnu::vector_size(sizeof(PacketOf<float>)), gnu::aligned(4), gnu::may_alias]] =
      Word;
  static constexpr int kVectors = kNetworkRowBytes / sizeof(Vector);
  Vector vectors[kVectors];
};

template <class Word>
void order_rows(NetworkRow<Word>& first, NetworkRow<Word>& second) {
#pragma GCC unroll 4
  for (int v = 0; v < first.kVectors; ++v) {
    const auto a = first.vectors[v];
    const auto b = second.vectors[v];
    first.vectors[v] = a < b ? a : b;
    second.vectors[v] = a < b ? b : a;
  }
}

struct RowPair {
  NetworkRow<std::uint64_t> keys;
  NetworkRow<std::int64_t> positions;
};

void order_rows(RowPair& first, RowPair& second) {
#pragma GCC unroll 4
  for (int v = 0; v < first.keys.kVectors; ++v) {
    const auto a = first.keys.vectors[v];
    const auto b = second.keys.vectors[v];
    const auto i = first.positions.vectors[v];
    const auto j = second.positions.vectors[v];
    const auto stay = a == b ? i < j : a < b;
    first.keys.vectors[v] = a < b ? a : b;
    second.keys.vectors[v] = a < b ? b : a;
    first.positions.vectors[v] = stay ? i : j;
    second.positions.vectors[v] = stay ? j : i;
  }
}

// Batcher's merge exchange, which takes any length: Algorithm 5.2.2M in Knuth's The Art of Computer
// Programming.
template <class Item>
void network_loop(void* block, std::int64_t length) {
  auto* items = static_cast<Item*>(block);
  const auto top =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length - 1)));
  for (std::int64_t bit = top; bit > 0; bit /= 2) {
    // Orders each item whose index has `value` at that bit with the one `distance` further on.
    const auto order_all = [&](std::int64_t value, std::int64_t distance) {
      for (std::int64_t i = 0; i + value + distance < length; i = ((i | bit) + 1) & ~bit)
        order_rows(items[i + value], items[i + value + distance]);
    };
    order_all(0, bit);
    for (std::int64_t far = top; far > bit; far /= 2) order_all(bit, far - bit);
  }
}

}  // namespace

NetworkLoop find_network(std::size_t item_bytes) {
  if (item_bytes == 4) return network_loop<NetworkRow<std::uint32_t>>;
  return item_bytes == 8 ? network_loop<NetworkRow<std::uint64_t>> : network_loop<RowPair>;
}

}  // namespace muricea::cpu
