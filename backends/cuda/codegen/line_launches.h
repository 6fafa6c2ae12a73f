// How an op that is not fused runs on a GPU: as a list of launches of hand-written templates.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea::cuda {

inline constexpr int kLineThreads = 256;

/// A kernel that calls one template.
struct Instantiation {
  std::string source;
  int threads;
};

/// What an `Instantiation` is made from. It calls `function<parameters>(arguments)`.
struct TemplateCall {
  /// The template's path in kernels/cuda/, without ".cuh". Its last part is the function's name.
  std::string_view path;
  /// The type of the function's one argument.
  std::string_view arguments;
  std::string parameters;
  int threads = kLineThreads;
  /// The blocks that should fit on a multiprocessor together, which limits their registers.
  int resident_blocks = 1;
};

Instantiation instantiation(const TemplateCall& call);

/// A template's argument, as 64-bit words.
using ArgumentWords = std::vector<std::int64_t>;

/// An address, as one of those words.
inline std::int64_t word(const std::byte* address) {
  return reinterpret_cast<std::intptr_t>(address);
}

/// The launches of one op, in order.
struct LineLaunches {
  struct Launch {
    Instantiation kernel;
    std::int64_t blocks;
    std::function<ArgumentWords(const Operands&)> bind;
    /// See `KernelCall::overlaps`.
    bool overlaps = false;
  };

  std::string method;
  std::size_t scratch_bytes = 0;
  std::vector<Launch> launches = {};

  /// Sets aside scratch memory, and returns its offset.
  std::size_t reserve(std::size_t bytes);
  /// Adds a launch that zeroes all that has been reserved from `offset` on.
  void clear_from(std::size_t offset);
};

/// The templates that run the kernel op or the composite of one name. A `Registered<OpTemplate>` in
/// any file adds it. It needs no GPU, so the tests compile every one.
struct OpTemplate {
  std::string_view name;
  LineLaunches (*launches)(const OpCall& call, int multiprocessors);
  /// For a composite of which it runs only some cases. The others are expanded.
  bool (*accepts)(const OpCall& call) = nullptr;
};

}  // namespace muricea::cuda
