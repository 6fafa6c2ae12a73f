#include "muricea/backends/cpu/thin_matmul/streamed_product.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "muricea/backends/cpu/thin_matmul/product_run.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A core reads memory about half as quickly again from this many places as from one. So a loop
// takes lines that are far apart, each of which begins a long stream.
constexpr int kMostStreams = 4;

// The weights that one call of a loop takes, which stay in cache for the next loop. Smaller batches
// cost more calls, and larger ones leave a thread idle for longer at the end.
std::int64_t weights_in_a_batch(std::int64_t weights) {
  return static_cast<std::int64_t>(std::clamp(40 * std::sqrt(weights), 0x1p14, 0x1p16));
}

// If the lines are rows, the sums of a strip stay in the first-level cache, unless the strip would
// then be too narrow.
std::int64_t strips_of(const ThinProduct& product) {
  constexpr std::int64_t kSumsInAStrip = 4096;
  constexpr std::int64_t kNarrowestStrip = 1024;
  if (product.has_columns) return 1;
  return ceil_divide(product.n, std::max(kSumsInAStrip / product.m, kNarrowestStrip));
}

// An odd number of cache lines keeps rows of floats in different sets of the cache.
std::int64_t padded_pitch(std::int64_t count) {
  constexpr std::int64_t kLine = kCacheLine / sizeof(float);
  return (ceil_divide(count, kLine) | 1) * kLine;
}

// A task takes some *batches* of lines. If the lines are rows, it takes only a strip of them, and
// has sums of its own, which are added up in order at the end.
//
// The scratch memory holds the left operand as the loops read it, and then those sums.
class StreamedProduct final : public Kernel {
 public:
  StreamedProduct(const ThinProduct& product, const LineLayout& layout, const KernelSet& kernels,
                  int threads)
      : m_(product.m),
        n_(product.n),
        k_(product.k),
        left_pitch_(padded_pitch(k_)),
        sums_pitch_(product.has_columns ? n_ : padded_pitch(n_)),
        strips_(strips_of(product)),
        left_input_(product.left_input),
        has_columns_(product.has_columns),
        slabs_(sub_shape(product.weights.space, 0, product.line_axes - 1)),
        table_(product.tabulated ? product.tabulated->table : nullptr),
        order_(layout.order),
        reorder_(kernels.pattern(f32)),
        add_(kernels.map(Opcode::add, f32)),
        threads_(threads) {
    const bool has_32_registers = kernels.vector_bytes == 64;
    const std::int64_t most_rows = has_32_registers || !has_columns_ ? 8 : 4;
    const std::int64_t most_sums = has_32_registers ? 24 : 9;
    const auto rows = static_cast<int>(ceil_divide(m_, ceil_divide(m_, most_rows)));
    const auto streams = static_cast<int>(
        has_columns_ ? std::min<std::int64_t>(kMostStreams, most_sums / rows) : kMostStreams);
    // With only one running sum for each stream, each multiply-add would wait for the last.
    const int chains = m_ == 1 ? 2 : 1;
    const std::int64_t lines = product.weights.space[product.line_axes - 1];
    const std::int64_t each = lines / streams;
    const auto add_band = [&](Band& band, std::int64_t first, int count, std::int64_t spacing) {
      const RunShape shape = {.lines = count,
                              .spacing = spacing,
                              .rows = rows,
                              .left_pitch = left_pitch_,
                              .sums_pitch = sums_pitch_,
                              .chains = chains,
                              .takes_strips = strips_ > 1};
      for (const Stretch& stretch : layout.stretches)
        add_loops(band, product, stretch, first, shape, kernels.vector_bytes);
    };
    if (each > 0) add_band(main_, 0, streams, each);
    if (lines % streams > 0) add_band(rest_, each * streams, static_cast<int>(lines % streams), 1);
    share_out(each, streams);
  }

  bool has_all_loops() const { return has_all_loops_; }

  void run(const Operands& operands) const override {
    auto* const sums = reinterpret_cast<float*>(operands.outputs[0]);
    const float* left = arranged_left(operands);
    float* const room = reinterpret_cast<float*>(operands.scratch) + m_ * left_pitch_;
    std::fill_n(room, sums_of_parts(), 0);
    parallel_for(parts_ * strips_, threads_, [&](std::int64_t task, int /*worker*/) {
      const std::int64_t part = task % parts_;
      const Arrays arrays = {operands.inputs, left,
                             has_columns_ ? sums : room + part * m_ * sums_pitch_};
      const std::int64_t batches = slabs_.count() * batches_in_a_slab_;
      for (std::int64_t i = batches * part / parts_; i < batches * (part + 1) / parts_; ++i)
        run_batch(i, task / parts_, arrays);
    });
    if (!has_columns_) add_up_parts(room, sums);
  }

  std::string method() const override {
    return table_ ? "streamed weights, from a table" : "streamed weights";
  }

  std::size_t scratch_bytes() const override {
    return byte_size(f32, m_ * left_pitch_ + sums_of_parts());
  }

 private:
  struct Loop {
    std::shared_ptr<const jit::NativeLoop> code;
    /// Their maps count bytes.
    std::vector<RunPointer> pointers;
    std::vector<std::int32_t> constants;
    std::int64_t runs;
  };
  /// The loops that together multiply some lines by all the rows.
  using Band = std::vector<Loop>;

  struct Arrays {
    std::span<std::byte* const> inputs;
    const float* left;
    float* sums;
  };

  std::int64_t sums_of_parts() const { return has_columns_ ? 0 : parts_ * m_ * sums_pitch_; }

  const float* arranged_left(const Operands& operands) const {
    const auto* given = reinterpret_cast<const float*>(operands.inputs[left_input_]);
    auto* const arranged = reinterpret_cast<float*>(operands.scratch);
    const bool reorders = has_columns_ && !order_.empty();
    if (m_ == 1 && !reorders) return given;
    for (std::int64_t row = 0; row < m_; ++row) {
      if (reorders) {
        reorder_.load(arranged + row * left_pitch_, given, {row * k_, order_.data(), k_});
      } else {
        std::copy_n(given + row * k_, k_, arranged + row * left_pitch_);
      }
    }
    return arranged;
  }

  void add_loops(Band& band, const ThinProduct& product, const Stretch& stretch,
                 std::int64_t first_line, RunShape shape, int vector_bytes) {
    shape.adds = !band.empty();
    Loop loop = {};
    for (std::int64_t row = 0; row < m_; row += shape.rows) {
      if (row == 0 || row + shape.rows > m_) {
        shape.rows = static_cast<int>(std::min<std::int64_t>(shape.rows, m_ - row));
        std::optional<RunProgram> program = product_run(product, stretch, shape);
        if (program) {
          loop = {jit::compile_runs(program->source, vector_bytes), std::move(program->pointers),
                  std::move(program->constants), stretch.weights.space[product.line_axes]};
        }
        has_all_loops_ = has_all_loops_ && program && loop.code != nullptr;
      }
      for (RunPointer& pointer : band.emplace_back(loop).pointers) {
        pointer.map.offset += first_line * pointer.map.strides[slabs_.rank()];
        if (pointer.array == left_input_) pointer.map.offset += row * left_pitch_;
        if (pointer.array == RunPointer::kSums) pointer.map.offset += row * sums_pitch_;
        const std::int64_t size = ElementSizes(pointer.dtype).stored;
        pointer.map.offset *= size;
        for (std::int64_t& stride : pointer.map.strides) stride *= size;
      }
    }
  }

  // The division depends on the shapes alone, since the order of a sum across lines follows it.
  void share_out(std::int64_t stream_length, int streams) {
    constexpr std::int64_t kWantedTasks = 16;
    constexpr std::int64_t kLeastTermsInAPart = 64;
    // Less work than this is done before another thread has begun.
    constexpr std::int64_t kFewestSharedTerms = 1 << 16;
    stream_length_ = stream_length;
    const std::int64_t batch = weights_in_a_batch(n_ * k_);
    batch_lines_ = ceil_divide(batch, streams * (has_columns_ ? k_ : n_ / strips_));
    batches_in_a_slab_ = ceil_divide(stream_length, batch_lines_) + (rest_.empty() ? 0 : 1);
    parts_ = ceil_divide(slabs_.count() * batches_in_a_slab_,
                         std::max<std::int64_t>(batch * slabs_.count() / (n_ * k_), 1));
    if (!has_columns_) {
      parts_ = std::min(
          {parts_, ceil_divide(kWantedTasks, strips_), ceil_divide(k_, kLeastTermsInAPart * m_)});
    }
    if (m_ * n_ * k_ < kFewestSharedTerms) threads_ = 1;
  }

  void run_batch(std::int64_t batch, std::int64_t strip, const Arrays& arrays) const {
    const std::int64_t slab = batch / batches_in_a_slab_;
    const std::int64_t first = batch % batches_in_a_slab_ * batch_lines_;
    const bool is_rest = first >= stream_length_;
    const int line_axis = slabs_.rank();
    for (const Loop& loop : is_rest ? rest_ : main_) {
      const std::int64_t first_run = loop.runs * strip / strips_;
      const std::int64_t runs = loop.runs * (strip + 1) / strips_ - first_run;
      if (runs == 0) continue;
      std::array<const void*, jit::kMostRunPointers> pointers = {};
      std::ranges::transform(loop.pointers, pointers.begin(), [&](const RunPointer& pointer) {
        const IndexMap& map = pointer.map;
        return start_of(pointer.array, loop, arrays) +
               (slab == 0 ? map.offset : index_at(slabs_, map, slab)) +
               (is_rest ? 0 : first) * map.strides[line_axis] +
               first_run * map.strides[line_axis + 1];
      });
      loop.code->run(pointers.data(), is_rest ? 1 : std::min(batch_lines_, stream_length_ - first),
                     runs);
    }
  }

  const std::byte* start_of(int array, const Loop& loop, const Arrays& arrays) const {
    const auto bytes = [](const void* start) { return static_cast<const std::byte*>(start); };
    if (array == RunPointer::kConstants) return bytes(loop.constants.data());
    if (array == RunPointer::kTable) return bytes(table_->data());
    if (array == RunPointer::kSums) return bytes(arrays.sums);
    return array == left_input_ ? bytes(arrays.left) : arrays.inputs[array];
  }

  void add_up_parts(float* parts, float* sums) const {
    const std::int64_t count = m_ * sums_pitch_;
    for (std::int64_t part = 1; part < parts_; ++part)
      add_(parts, {{parts, parts + part * count}}, count);
    for (std::int64_t row = 0; row < m_; ++row, parts += sums_pitch_, sums += n_) {
      if (order_.empty()) {
        std::copy_n(parts, n_, sums);
      } else {
        reorder_.store(parts, sums, {0, order_.data(), n_});
      }
    }
  }

  std::int64_t m_;
  std::int64_t n_;
  std::int64_t k_;
  std::int64_t left_pitch_;
  std::int64_t sums_pitch_;
  std::int64_t strips_;
  int left_input_;
  bool has_columns_;
  /// The axes that number lines, without the last, along which the loops go.
  Shape slabs_;
  std::shared_ptr<const std::vector<std::uint8_t>> table_;
  std::vector<std::int32_t> order_;
  PatternLoops reorder_;
  MapLoop add_;
  int threads_;
  /// For the lines of a slab that make equal streams, and for the few that are left.
  Band main_;
  Band rest_;
  bool has_all_loops_ = true;
  std::int64_t stream_length_ = 0;
  std::int64_t batch_lines_ = 0;
  std::int64_t batches_in_a_slab_ = 0;
  std::int64_t parts_ = 0;
};

}  // namespace

bool can_stream(const ThinProduct& product, const KernelSet& kernels) {
  return usable_layout(product, kernels).has_value();
}

std::unique_ptr<Kernel> streamed_product(const ThinProduct& product, const KernelSet& kernels,
                                         int threads) {
  const std::optional<LineLayout> layout = usable_layout(product, kernels);
  if (!layout) return nullptr;
  auto kernel = std::make_unique<StreamedProduct>(product, *layout, kernels, threads);
  return kernel->has_all_loops() ? std::move(kernel) : nullptr;
}

}  // namespace muricea::cpu
