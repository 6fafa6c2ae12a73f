#include "muricea/backends/cpu/matmul_kernel.h"

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "muricea/backends/cpu/fused_kernel.h"
#include "muricea/backends/cpu/matmul/epilogue.h"
#include "muricea/backends/cpu/matmul/small_matmuls.h"
#include "muricea/backends/cpu/matmul/tiling.h"
#include "muricea/backends/cpu/matmul/transposed_gemm.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

// The scratch memory holds each thread's buffers, and then the sums of each part of k. The output
// itself holds those of the first part, unless they have to be converted.
class MatmulKernel final : public Kernel {
 public:
  MatmulKernel(const MatmulStage& stage, bool has_epilogue, const KernelSet& kernels, int threads)
      : matmul_(stage.matmul),
        a_(stage.a),
        b_(stage.b),
        tiling_(matmul_, threads, has_epilogue),
        gemm_(kernels.gemm(matmul_.dtype)),
        add_(kernels.map(Opcode::add, matmul_.dtype)),
        load_(kernels.load(matmul_.dtype)),
        load_runs_(kernels.runs(matmul_.dtype, /*repeats=*/false)),
        store_(kernels.store(matmul_.result_dtype())),
        sizes_(matmul_.dtype),
        result_size_(static_cast<std::int64_t>(size_of(matmul_.result_dtype()))),
        threads_(static_cast<int>(std::min<std::int64_t>(threads, tiling_.task_count()))) {
    if (has_epilogue) epilogue_.emplace(stage.epilogue, kernels);
    const bool narrow = is_narrow(matmul_.dtype);
    const auto reserve = [this](std::int64_t elements) {
      return std::exchange(worker_bytes_, worker_bytes_ + room_for(elements));
    };
    reserve(Gemm::packed_elements(tiling_.rows, tiling_.columns, tiling_.depth, matmul_.dtype));
    packed_b_ = std::exchange(worker_bytes_, worker_bytes_ + kCacheLine);
    wide_a_ = reserve(narrow ? tiling_.rows * tiling_.depth : 0);
    wide_b_ = reserve(narrow && !is_half(matmul_.dtype) ? tiling_.columns * tiling_.depth : 0);
    sums_ = reserve(narrow || has_epilogue ? tiling_.rows * tiling_.columns : 0);
    epilogue_scratch_ =
        std::exchange(worker_bytes_, worker_bytes_ + (epilogue_ ? epilogue_->scratch_bytes() : 0));
  }

  void run(const Operands& operands) const override {
    for (int worker = 0; worker < threads_; ++worker)
      new (scratch_of(worker, operands) + packed_b_) PackedBlock;
    parallel_for(tiling_.task_count(), threads_, [&](std::int64_t task, int worker) {
      const std::int64_t end = std::min(tiling_.tile_count(), (task + 1) * tiling_.tiles_per_task);
      for (std::int64_t tile = task * tiling_.tiles_per_task; tile < end; ++tile) {
        run_tile(tiling_.tile(tile), operands, scratch_of(worker, operands));
      }
    });
    for (std::int64_t part = 1; part < tiling_.parts; ++part) {
      add_(sums_of(0, operands), {{sums_of(0, operands), sums_of(part, operands)}}, results());
    }
    if (converts_parts()) store_(sums_of(0, operands), operands.outputs[0], 1, results());
  }

  std::string method() const override {
    return tiling_.parts == 1 ? "GEMM" : format("GEMM, {} parts", tiling_.parts);
  }
  std::size_t scratch_bytes() const override { return part_offset(tiling_.parts); }

 private:
  std::int64_t results() const { return tiling_.matrices * matmul_.m * matmul_.n; }
  bool converts_parts() const { return tiling_.parts > 1 && is_narrow(matmul_.dtype); }
  std::size_t room_for(std::int64_t elements) const {
    return round_up(static_cast<std::size_t>(elements * sizes_.computed), kCacheLine);
  }
  std::byte* scratch_of(int worker, const Operands& operands) const {
    return operands.scratch + static_cast<std::size_t>(worker) * worker_bytes_;
  }
  std::size_t part_offset(std::int64_t part) const {
    return static_cast<std::size_t>(threads_) * worker_bytes_ +
           static_cast<std::size_t>(converts_parts() ? part : part - 1) * room_for(results());
  }
  std::byte* sums_of(std::int64_t part, const Operands& operands) const {
    return part == 0 && !converts_parts() ? operands.outputs[0]
                                          : operands.scratch + part_offset(part);
  }

  // The operand's submatrix that starts at element (row, column) of one of its matrices.
  GemmOperand corner(const std::byte* data, const MatrixLayout& layout, std::int64_t matrix,
                     std::int64_t row, std::int64_t column) const {
    const std::int64_t index = index_at(matmul_.batch, layout.batch, matrix) +
                               row * layout.row_stride() + column * layout.column_stride();
    return {data + index * sizes_.stored, layout.leading, layout.transposed};
  }

  // Copies rows × columns of a narrow operand, converting it to the compute type.
  GemmOperand widened(const GemmOperand& x, std::int64_t rows, std::int64_t columns,
                      std::byte* room) const {
    if (x.transposed) std::swap(rows, columns);
    if (x.leading == columns) {
      load_(room, x.data, 1, rows * columns);
    } else {
      load_runs_(room, columns, x.data, x.leading, rows, columns);
    }
    return {room, columns, x.transposed};
  }

  void run_tile(const MatmulTiling::Tile& tile, const Operands& operands,
                std::byte* scratch) const {
    const std::int64_t first = (tile.matrix * matmul_.m + tile.row) * matmul_.n + tile.column;
    const std::int64_t m = std::min(tiling_.rows, matmul_.m - tile.row);
    const std::int64_t n = std::min(tiling_.columns, matmul_.n - tile.column);
    const bool narrow = is_narrow(matmul_.dtype);
    const bool converts = narrow && !converts_parts();
    const bool is_buffered = converts || epilogue_;
    std::byte* sums =
        is_buffered ? scratch + sums_ : sums_of(tile.part, operands) + first * sizes_.computed;
    auto* packed_b = reinterpret_cast<PackedBlock*>(scratch + packed_b_);

    const std::int64_t begin = tile.part * tiling_.part_length;
    const std::int64_t end = std::min(matmul_.k, begin + tiling_.part_length);
    for (std::int64_t done = begin; done < end; done += tiling_.depth) {
      const std::int64_t k = std::min(tiling_.depth, end - done);
      GemmOperand a = corner(operands.inputs[a_], matmul_.a, tile.matrix, tile.row, done);
      GemmOperand b = corner(operands.inputs[b_], matmul_.b, tile.matrix, done, tile.column);
      if (narrow) a = widened(a, m, k, scratch + wide_a_);
      b.is_half = is_half(matmul_.dtype);
      if (narrow && !b.is_half) {
        b = widened(b, k, n, scratch + wide_b_);
        *packed_b = {};
      }
      gemm_({m, n, k, a, b, sums, is_buffered ? n : matmul_.n, done > begin, scratch, packed_b});
    }
    if (epilogue_)
      epilogue_->apply(sums, first, matmul_.n, m, n, operands, scratch + epilogue_scratch_);
    const std::int64_t runs = n == matmul_.n ? 1 : m;
    for (std::int64_t i = 0; converts && i < runs; ++i) {
      store_(sums + i * n * sizes_.computed,
             operands.outputs[0] + (first + i * matmul_.n) * result_size_, 1, m / runs * n);
    }
  }

  Matmul matmul_;
  int a_;
  int b_;
  MatmulTiling tiling_;
  GemmLoop gemm_;
  MapLoop add_;
  LoadLoop load_;
  RunsLoop load_runs_;
  StoreLoop store_;
  ElementSizes sizes_;
  std::int64_t result_size_;
  int threads_;
  std::optional<MatmulEpilogue> epilogue_;
  // A thread's scratch memory starts with the packed operands. These are the offsets of what
  // follows.
  std::size_t packed_b_ = 0;
  std::size_t wide_a_ = 0;
  std::size_t wide_b_ = 0;
  std::size_t sums_ = 0;
  std::size_t epilogue_scratch_ = 0;
  std::size_t worker_bytes_ = 0;
};

std::unique_ptr<Kernel> gemm_kernel(const MatmulStage& stage, bool has_epilogue,
                                    const KernelSet& kernels, int threads) {
  if (suits_transposing(stage.matmul, kernels, threads))
    return transposed_gemm(stage, has_epilogue, stored_lines(stage, kernels), kernels, threads);
  return std::make_unique<MatmulKernel>(stage, has_epilogue, kernels, threads);
}

}  // namespace

std::unique_ptr<Kernel> matmul_kernel(const Matmul& matmul, const KernelSet& kernels, int threads) {
  if (auto small = small_matmuls_kernel(matmul, kernels, threads)) return small;
  // With a vector operand, each element of the matrix is used only once, so packing it would be
  // wasted.
  if (matmul.m == 1 || matmul.n == 1) {
    if (const auto fused = as_fused(matmul)) return fused_kernel(*fused, kernels, threads);
  }
  return gemm_kernel(bare_stage(matmul), /*has_epilogue=*/false, kernels, threads);
}

std::unique_ptr<Kernel> matmul_kernel(const MatmulChain& chain, const KernelSet& kernels,
                                      int threads) {
  return gemm_kernel(chain.stages[0], /*has_epilogue=*/true, kernels, threads);
}

}  // namespace muricea::cpu
