// Loads and stores, for any tile. A tile decides which points of the index space a thread works
// on. It gives each thread kPacks packs of kWidth neighbouring points, so that a pack can move in
// one wide instruction, and it answers two questions about point v of pack u:
//
//   contains(u, v)       whether the point lies in the space
//   index(access, u, v)  which element of an array the point refers to
//
// If kRagged is false, a pack lies in the space either wholly or not at all. A tile declares
// kBreaksPacks if a pack can wrap round the end of an axis, so that its points are not adjacent.
#pragma once

#include "base/fragment.cuh"
#include "base/random.cuh"
#include "base/space.cuh"

namespace mu {

/// How the points of a pack lie in memory. The code generator works this out for each load and
/// store.
enum class Pattern {
  uniform,   ///< all points of the space share one element
  dense,     ///< as `packed`, and the index is the point's position in the space
  packed,    ///< side by side and aligned, so that one instruction moves up to 16 bytes
  periodic,  ///< as `packed`, and all packs of a thread are the same, as those of a bias may be
  repeated,  ///< the points of a pack share one element
  strided,   ///< in any other way, so each point is loaded by itself
};

/// What a read past the end of an axis gives. It mirrors core/operations/edge.h.
enum class Edge { constant, clamp, mirror, wrap };

// clang-format off
template <int Bytes> struct Word;
template <> struct Word<1> { using Type = u8; };
template <> struct Word<2> { using Type = u16; };
template <> struct Word<4> { using Type = u32; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };
template <> struct Word<32> { using Type = Fragment<uint4, 2>; };
// clang-format on

/// Inputs are loaded through the read-only cache. A kernel that may write over them defines
/// MU_MAY_ALIAS instead, since the compiler may move a read-only load past a store. So does one
/// that starts while they are still being written (dependent_launch.cuh).
template <class T>
__device__ auto read_word(const void* address) {
  const auto* word = static_cast<const typename Word<sizeof(T)>::Type*>(address);
#ifdef MU_MAY_ALIAS
  return *word;
#else
  if constexpr (sizeof(T) == 32) {
    return Fragment<uint4, 2>{__ldg(word->values), __ldg(word->values + 1)};
  } else {
    return __ldg(word);
  }
#endif
}

template <class T>
__device__ T read(const T* address) {
  return bit_cast<T>(read_word<T>(address));
}

__device__ inline void prefetch_into_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

template <class T>
__device__ void write(void* address, const T& value) {
  using Type = typename Word<sizeof(T)>::Type;
  *static_cast<Type*>(address) = bit_cast<Type>(value);
}

template <class Tile, class T>
using FragmentOf = Fragment<T, Tile::kPacks * Tile::kWidth>;

template <Pattern P, class Tile, class Access>
__device__ auto pack_start(const Tile& tile, const Access& access, int u) {
  if constexpr (P == Pattern::dense) {
    return tile.position(u);
  } else {
    return tile.index(access, u, 0);
  }
}

/// Loads the elements at a tile's points as they are stored. All loads are issued before the first
/// value is used, so that they are in flight together. Each index is found before the test of its
/// point, since the compiler moves no arithmetic out of a loop from behind a test. A pack's address
/// follows the test and an element's precedes it, or the compiler puts off some of the loads.
template <class T, Pattern P, class Tile, class Access>
__device__ FragmentOf<Tile, T> load_stored(const Tile& tile, const Access& access) {
  constexpr int kWidth = Tile::kWidth;
  constexpr bool kBroken = requires { requires Tile::kBreaksPacks; };
  constexpr bool kWhole = (P == Pattern::dense || (P == Pattern::packed && kWidth > 1)) && !kBroken;
  using Pack = Fragment<T, kWidth>;
  const T* data = static_cast<const T*>(access.data);
  Pack packs[Tile::kPacks] = {};
#pragma unroll
  for (int u = 0; u < Tile::kPacks; ++u) {
    if constexpr (kWhole) {
      const auto start = pack_start<P>(tile, access, u);
      if constexpr (sizeof(T) == 2 && !Tile::kRagged) {
        // Taking a word apart behind the test would cost two more instructions for each element.
        typename Word<sizeof(Pack)>::Type word = {};
        if (tile.contains(u, kWidth - 1)) word = read_word<Pack>(data + start);
        packs[u] = bit_cast<Pack>(word);
      } else if (tile.contains(u, kWidth - 1)) {
        packs[u] = bit_cast<Pack>(read_word<Pack>(data + start));
      }
    }
    if constexpr (P == Pattern::dense) tile.prefetch(data + pack_start<P>(tile, access, u), u);
    if (kWhole && (!Tile::kRagged || tile.contains(u, kWidth - 1))) continue;
#pragma unroll
    for (int v = 0; v < (P == Pattern::repeated ? 1 : kWidth); ++v) {
      const T* element = data + tile.index(access, u, v);
      if (tile.contains(u, v)) packs[u].values[v] = read(element);
    }
  }
  FragmentOf<Tile, T> result;
#pragma unroll
  for (int i = 0; i < result.kSize; ++i) {
    result.values[i] = packs[i / kWidth][P == Pattern::repeated ? 0 : i];
  }
  return result;
}

template <class T, Pattern P, class Tile, class Access>
__device__ auto load(const Tile& tile, const Access& access) {
  if constexpr (P == Pattern::uniform) {
    const T* data = static_cast<const T*>(access.data);
    return Fragment<Computed<T>, 1>{widen(read(data + access.offset))};
  } else if constexpr (P == Pattern::periodic) {
    using Pack = Fragment<T, Tile::kWidth>;
    const T* first = static_cast<const T*>(access.data) + tile.index(access, 0, 0);
    return map<Computed<T>>([](T x) { return widen(x); }, bit_cast<Pack>(read_word<Pack>(first)));
  } else {
    return map<Computed<T>>([](T x) { return widen(x); }, load_stored<T, P>(tile, access));
  }
}

/// Converts some of a fragment's values to elements for memory.
template <class T, int Width, class Values>
__device__ Fragment<T, Width> converted(const Values& values, int first) {
  if constexpr (OneOf<T, f16, bf16> && kSame<decltype(values[0]), f32> && Width % 2 == 0) {
    Fragment<u32, Width / 2> pairs;
#pragma unroll
    for (int v = 0; v < Width; v += 2)
      pairs.values[v / 2] = round_pair<T>(values[first + v], values[first + v + 1]);
    return bit_cast<Fragment<T, Width>>(pairs);
  } else {
    Fragment<T, Width> pack;
#pragma unroll
    for (int v = 0; v < Width; ++v) pack.values[v] = convert<T>(values[first + v]);
    return pack;
  }
}

template <class T, Pattern P, class Tile, class Access, class Values>
__device__ void store(const Tile& tile, const Access& access, const Values& values) {
  constexpr int kWidth = Tile::kWidth;
  T* data = static_cast<T*>(access.data);
#pragma unroll
  for (int u = 0; u < Tile::kPacks; ++u) {
    Fragment<T, kWidth> pack;
    if constexpr (OneOf<T, f16, bf16>) {
      pack = converted<T, kWidth>(values, u * kWidth);
    } else {
#pragma unroll
      for (int v = 0; v < kWidth; ++v) pack.values[v] = convert<T>(values[u * kWidth + v]);
    }
    if constexpr (P == Pattern::dense || P == Pattern::packed) {
      if (tile.contains(u, kWidth - 1)) write(data + pack_start<P>(tile, access, u), pack);
      if (!Tile::kRagged || tile.contains(u, kWidth - 1)) continue;
    }
#pragma unroll
    for (int v = 0; v < kWidth; ++v) {
      if (tile.contains(u, v)) write(data + tile.index(access, u, v), pack[v]);
    }
  }
}

/// Gives the value of an affine map at each point, as for `arange`.
template <class Tile, class Access>
__device__ FragmentOf<Tile, i64> indices(const Tile& tile, const Access& access) {
  FragmentOf<Tile, i64> result;
#pragma unroll
  for (int i = 0; i < result.kSize; ++i) {
    result.values[i] = tile.index(access, i / Tile::kWidth, i % Tile::kWidth);
  }
  return result;
}

/// Gives 1 where a coordinate, which `access` computes, is from 0 up to `size`, and 0 elsewhere.
template <class Tile, class Access>
__device__ FragmentOf<Tile, i32> within(const Tile& tile, const Access& access, const u64* size) {
  FragmentOf<Tile, i32> result;
#pragma unroll
  for (int i = 0; i < result.kSize; ++i) {
    // As an unsigned number a negative coordinate is huge, so one comparison tests both ends.
    const auto coordinate = math::wrapping(tile.index(access, i / Tile::kWidth, i % Tile::kWidth));
    result.values[i] = coordinate < decltype(coordinate)(*size);
  }
  return result;
}

/// Gives the number of elements by which a load has to move, so that a coordinate outside its axis
/// lands where `Rule` says. `words` are the axis's size and stride.
template <Edge Rule, class Tile, class Access>
__device__ FragmentOf<Tile, i64> fold(const Tile& tile, const Access& access, const u64* words) {
  using Index = typename Tile::Index;
  const Index size = Index(words[0]);
  FragmentOf<Tile, i64> result;
#pragma unroll
  for (int i = 0; i < result.kSize; ++i) {
    const Index at = tile.index(access, i / Tile::kWidth, i % Tile::kWidth);
    const Index back = min(max(at, Index(0)), size - 1) - at;
    const Index round = back > 0 ? size : back < 0 ? -size : 0;
    const Index move = Rule == Edge::wrap ? round : Rule == Edge::mirror ? 2 * back : back;
    result.values[i] = i64(move) * i64(words[1]);
  }
  return result;
}

/// Loads at the points where the condition holds, and gives `fill` at the others. `moves` are the
/// corrections from `fold`. Unless `P` is `strided`, neither changes within a pack.
template <class T, Pattern P, class Tile, class Access, class Conditions,
          class Moves = Fragment<i32, 1>>
__device__ auto load_if(const Tile& tile, const Access& access, const u64* fill,
                        const Conditions& conditions, const Moves& moves = {}) {
  const T* data = static_cast<const T*>(access.data);
  constexpr int kWidth = Tile::kWidth;
  FragmentOf<Tile, Computed<T>> result;
  if constexpr (P == Pattern::packed) {
    using Pack = Fragment<T, kWidth>;
    Pack filled;
#pragma unroll
    for (T& element : filled.values) memcpy(&element, fill, sizeof(T));
#pragma unroll
    for (int u = 0; u < Tile::kPacks; ++u) {
      const auto start = tile.index(access, u, 0) + moves[u * kWidth];
      auto word = bit_cast<typename Word<sizeof(Pack)>::Type>(filled);
      if (conditions[u * kWidth] != 0 && tile.contains(u, 0)) word = read_word<Pack>(data + start);
#pragma unroll
      for (int v = 0; v < kWidth; ++v)
        result.values[u * kWidth + v] = widen(bit_cast<Pack>(word)[v]);
    }
  } else {
#pragma unroll
    for (int i = 0; i < result.kSize; ++i) {
      const int u = i / kWidth;
      const int v = i % kWidth;
      result.values[i] = conditions[i] != 0 && tile.contains(u, v)
                             ? widen(read(data + (tile.index(access, u, v) + moves[i])))
                             : constant<T>(fill)[0];
    }
  }
  return result;
}

/// Records an index that is out of range. Only the first such index of a run is kept.
__device__ inline void raise(IndexFault* fault, u64 check_plus_one, i64 index) {
  if (atomicCAS(&fault->check_plus_one, 0ULL, check_plus_one) == 0) fault->index = index;
}

struct GatherAxis {
  i64 size;
  i64 stride;
  i64 added_if_negative;
  u64 check_plus_one;
};

/// Gives the positions along an axis that the indices stand for. An index that is out of range
/// gives 0, and is recorded in `fault`. Only the first of every `Step` points is looked at.
template <int Step = 1, class Tile, class Indices>
__device__ auto positions(const Tile& tile, const Indices& given, const u64* words,
                          IndexFault* fault) {
  const GatherAxis& axis = *reinterpret_cast<const GatherAxis*>(words);
  FragmentOf<Tile, i64> result;
  // One branch serves the whole fragment, so that nothing stands between the loads that follow.
  bool fails = false;
  auto bad = given[0];
#pragma unroll
  for (int i = 0; i < result.kSize; i += Step) {
    const i64 index = given[i] < 0 ? given[i] + axis.added_if_negative : given[i];
    const bool in_range = u64(index) < u64(axis.size);
    result.values[i] = in_range ? index : 0;
    if (!in_range && tile.contains(i / Tile::kWidth, i % Tile::kWidth)) {
      fails = true;
      bad = given[i];
    }
  }
  if (fails) raise(fault, axis.check_plus_one, bad);
  return result;
}

/// Loads at the given indices along one axis. Unless `P` is `strided`, the points of a pack have
/// the same index.
template <class T, Pattern P, class Tile, class Access, class Indices>
__device__ auto gather(const Tile& tile, const Access& access, const Indices& given,
                       const u64* words, IndexFault* fault) {
  constexpr int kWidth = Tile::kWidth;
  constexpr int kStep = P == Pattern::strided ? 1 : kWidth;
  using Pack = Fragment<T, kWidth>;
  const i64 stride = reinterpret_cast<const GatherAxis*>(words)->stride;
  const auto at = positions<kStep>(tile, given, words, fault);
  Pack packs[Tile::kPacks] = {};
#pragma unroll
  for (int i = 0; i < at.kSize; i += kStep) {
    const int u = i / kWidth;
    const int v = i % kWidth;
    const T* first = static_cast<const T*>(access.data) + tile.index(access, u, v) + at[i] * stride;
    if (!tile.contains(u, v)) continue;
    if constexpr (P == Pattern::packed) {
      packs[u] = bit_cast<Pack>(read_word<Pack>(first));
    } else {
      packs[u].values[v] = read(first);
    }
  }
  FragmentOf<Tile, Computed<T>> result;
#pragma unroll
  for (int i = 0; i < result.kSize; ++i) {
    result.values[i] = widen(packs[i / kWidth][P == Pattern::repeated ? 0 : i]);
  }
  return result;
}

}  // namespace mu
