#include "muricea/backends/cpu/matmul/small_matmuls.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// A chunk's largest operand has about this many elements, so that all three stay in the first-level
// cache.
constexpr std::int64_t kChunkElements = 1024;
constexpr std::int64_t kChunksPerTask = 16;

// Each thread's scratch memory holds a chunk of `a`, of `b` and of the results, in the compute
// type.
class SmallMatmulsKernel final : public Kernel {
 public:
  SmallMatmulsKernel(const Matmul& matmul, const KernelSet& kernels, int threads)
      : matmul_(matmul),
        multiply_(kernels.small_gemm(matmul.dtype)),
        load_(kernels.load(matmul.dtype)),
        load_by_table_(kernels.pattern(matmul.dtype).load),
        store_(kernels.store(matmul.result_dtype())),
        chunk_(kChunkElements /
               std::max({matmul.m * matmul.k, matmul.k * matmul.n, matmul.m * matmul.n})),
        room_bytes_(byte_size(compute_dtype(matmul.dtype), kChunkElements + SmallGemms::kSlack)),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, task_count()))) {
    if (!matmul.b.transposed) return;
    const Shape chunk = {chunk_, matmul.k, matmul.n};
    const IndexMap stored = {0, {matmul.k * matmul.n, 1, matmul.k}};
    b_offsets_.reserve(static_cast<std::size_t>(chunk.count()));
    for (std::int64_t i = 0; i < chunk.count(); ++i)
      b_offsets_.push_back(static_cast<std::int32_t>(index_at(chunk, stored, i)));
  }

  void run(const Operands& operands) const override {
    // What lies past the end of `b` affects no result, but garbage could be subnormal and so slow.
    std::memset(operands.scratch, 0, scratch_bytes());
    parallel_for(task_count(), threads_, [&](std::int64_t task, int worker) {
      const std::int64_t end =
          std::min(matmul_.batch.count(), (task + 1) * kChunksPerTask * chunk_);
      for (std::int64_t first = task * kChunksPerTask * chunk_; first < end; first += chunk_)
        run_chunk(first, std::min(chunk_, end - first), operands,
                  operands.scratch + worker * worker_bytes());
    });
  }

  std::string method() const override { return "small matrices"; }
  std::size_t scratch_bytes() const override { return threads_ * worker_bytes(); }

 private:
  std::int64_t task_count() const {
    return ceil_divide(matmul_.batch.count(), kChunksPerTask * chunk_);
  }
  std::size_t worker_bytes() const { return 3 * room_bytes_; }

  void run_chunk(std::int64_t first, std::int64_t count, const Operands& operands,
                 std::byte* room) const {
    const std::int64_t m = matmul_.m;
    const std::int64_t n = matmul_.n;
    const std::int64_t k = matmul_.k;
    const auto start = [&](int input, const MatrixLayout& layout) {
      return operands.inputs[input] +
             byte_size(matmul_.dtype, index_at(matmul_.batch, layout.batch, first));
    };
    std::byte* b = room + room_bytes_;
    std::byte* c = b + room_bytes_;
    const std::byte* a = start(0, matmul_.a);
    if (is_narrow(matmul_.dtype)) load_(room, std::exchange(a, room), 1, count * m * k);
    if (matmul_.b.transposed) {
      load_by_table_(b, start(1, matmul_.b), {0, b_offsets_.data(), count * k * n});
    } else {
      load_(b, start(1, matmul_.b), 1, count * k * n);
    }
    multiply_({count, m, n, k, a, b, c, matmul_.a.transposed});
    store_(c, operands.outputs[0] + byte_size(matmul_.result_dtype(), first * m * n), 1,
           count * m * n);
  }

  Matmul matmul_;
  SmallGemmLoop multiply_;
  LoadLoop load_;
  decltype(PatternLoops::load) load_by_table_;
  StoreLoop store_;
  /// The number of matrices in a chunk.
  std::int64_t chunk_;
  std::size_t room_bytes_;
  int threads_;
  /// If `b` is transposed, where each element of a chunk lies.
  std::vector<std::int32_t> b_offsets_;
};

}  // namespace

std::unique_ptr<Kernel> small_matmuls_kernel(const Matmul& matmul, const KernelSet& kernels,
                                             int threads) {
  const auto is_dense = [](const MatrixLayout& layout, std::int64_t rows, std::int64_t columns) {
    return (rows == 1 || layout.row_stride() == (layout.transposed ? 1 : columns)) &&
           (columns == 1 || layout.column_stride() == (layout.transposed ? rows : 1)) &&
           layout.batch.strides[0] == rows * columns;
  };
  const bool suits = kind_of(matmul.dtype) == Kind::floating && matmul.batch.rank() == 1 &&
                     std::max({matmul.m, matmul.n, matmul.k}) <= SmallGemms::kLongestSide &&
                     is_dense(matmul.a, matmul.m, matmul.k) &&
                     is_dense(matmul.b, matmul.k, matmul.n);
  return suits ? std::make_unique<SmallMatmulsKernel>(matmul, kernels, threads) : nullptr;
}

}  // namespace muricea::cpu
