#include "muricea/backends/cuda/matmul/test_bed.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "muricea/backends/cuda/matmul/variant.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// The numbers of different lines are primes, so that a tile in the wrong place does not match. Long
// lines are costly to check, so there are fewer of them.
constexpr std::int64_t kLongLine = 1 << 15;
std::int64_t different_rows(std::int64_t k) { return k > kLongLine ? 3 : 61; }
std::int64_t different_columns(std::int64_t k) { return k > kLongLine ? 5 : 67; }

Matmul densified(const Matmul& like) {
  Matmul matmul = like;
  const auto dense = [&like](bool transposed, std::int64_t rows, std::int64_t columns) {
    MatrixLayout layout{IndexMap::dense(like.batch), transposed, transposed ? rows : columns};
    for (std::int64_t& stride : layout.batch.strides) stride *= rows * columns;
    return layout;
  };
  matmul.a = dense(like.a.transposed, like.m, like.k);
  matmul.b = dense(like.b.transposed, like.k, like.n);
  if (const std::size_t alignment = alignment_of(like); alignment < alignment_of(matmul)) {
    matmul.a.batch.offset = static_cast<std::int64_t>(alignment / size_of(like.dtype));
    matmul.b.batch.offset = matmul.a.batch.offset;
  }
  return matmul;
}

// Draws values that the dtype holds exactly. They are about normal, or for an integer dtype from 0
// to 3.
std::vector<std::complex<double>> random_values(DType dtype, std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<std::complex<double>> values(count);
  for (std::complex<double>& value : values) {
    value = is_exact(dtype) ? std::complex<double>(static_cast<double>(random() % 4))
                            : std::complex<double>{normal(random), normal(random)};
    value = Scalar(c128, &value).cast(dtype).as<std::complex<double>>();
  }
  return values;
}

// The tolerance is several times the rounding error of the worst result, whose size is about √k. It
// is far less than the error that a lower precision would cause.
double tolerance(const Matmul& matmul) {
  if (is_exact(matmul.dtype)) return 0;
  const double of_sums = real_dtype(matmul.dtype) == f64 ? 0x1p-53 : 0x1p-24;
  double of_values = matmul.dtype == bf16 ? 0x1p-8 : of_sums;
  if (matmul.dtype == f16 ||
      (real_dtype(matmul.dtype) == f32 && matmul.precision == Precision::tf32)) {
    of_values = 0x1p-11;
  }
  const double size = std::sqrt(static_cast<double>(matmul.k));
  return 16 * size * (size * of_sums + of_values);
}

std::size_t result_bytes(const Matmul& matmul) {
  return byte_size(matmul.result_dtype(), {matmul.batch.count(), matmul.m, matmul.n});
}

}  // namespace

TestBed::TestBed(const Matmul& like, Accelerator& accelerator, bool may_replay)
    : matmul_(densified(like)),
      accelerator_(accelerator),
      may_replay_(may_replay),
      result_(accelerator.allocate(result_bytes(like))),
      rows_(std::min(different_rows(like.k), like.batch.count() * like.m)),
      columns_(std::min(different_columns(like.k), like.batch.count() * like.n)) {
  const std::int64_t k = like.k;
  const Values rows = random_values(like.dtype, rows_ * k, 1);
  const Values columns = random_values(like.dtype, columns_ * k, 2);
  a_ = upload(rows, matmul_.a, like.m, !like.a.transposed);
  b_ = upload(columns, matmul_.b, like.n, like.b.transposed);
  expected_.reserve(rows_ * columns_);
  for (std::int64_t at = 0; at < rows_ * columns_; ++at) {
    const auto row = rows.begin() + at / columns_ * k;
    const std::complex<double> sum = std::inner_product(
        row, row + k, columns.begin() + at % columns_ * k, std::complex<double>());
    // An integer sum wraps.
    expected_.push_back(
        is_exact(like.dtype)
            ? Scalar(std::llround(sum.real())).cast(like.result_dtype()).as<double>()
            : sum);
  }
}

// Each matrix has `count` lines. The different lines repeat in a cycle through the whole batch.
std::shared_ptr<Buffer> TestBed::upload(const Values& lines, const MatrixLayout& layout,
                                        std::int64_t count, bool contiguous) const {
  const DType dtype = matmul_.dtype;
  const std::int64_t k = matmul_.k;
  const std::int64_t different = std::ssize(lines) / k;
  const std::size_t bytes =
      byte_size(dtype, layout.batch.offset + matmul_.batch.count() * count * k);
  std::shared_ptr<Buffer> buffer = accelerator_.allocate(bytes);
  const std::shared_ptr<Buffer> staged = allocate_host(bytes);
  std::byte* next = std::fill_n(staged->data(), byte_size(dtype, layout.batch.offset), std::byte{});
  const auto append = [&](std::int64_t first, std::int64_t stride, std::int64_t length) {
    cast_elements(c128, &lines[first], stride, dtype, next, length);
    next += byte_size(dtype, length);
  };
  for (std::int64_t start = 0; start < matmul_.batch.count() * count; start += count) {
    for (std::int64_t outer = 0; outer < (contiguous ? count : k); ++outer) {
      if (contiguous) append((start + outer) % different * k, 1, k);
      for (std::int64_t line = start; !contiguous && line < start + count;) {
        const std::int64_t run = std::min(different - line % different, start + count - line);
        append(line % different * k + outer, k, run);
        line += run;
      }
    }
  }
  buffer->write(staged->data(), buffer->data(), bytes);
  return buffer;
}

ProductTrial TestBed::try_out(const Kernel& kernel) const {
  const std::shared_ptr<Buffer> scratch = accelerator_.allocate(kernel.scratch_bytes());
  const std::array inputs = {a_->data(), b_->data()};
  const std::array outputs = {result_->data()};
  const Operands operands = {inputs, outputs, scratch->data()};

  // An element that is not written must not pass with the last kernel's value.
  const std::size_t bytes = result_bytes(matmul_);
  const std::shared_ptr<Buffer> poison = allocate_host(bytes);
  std::memset(poison->data(), matmul_.dtype == boolean ? 0 : 0xff, bytes);
  result_->write(poison->data(), result_->data(), bytes);
  kernel.run(operands);

  const Registers registers = kernel.registers();
  ProductTrial trial{.method = kernel.method(),
                     .registers = registers.count,
                     .spilled_bytes = registers.spilled_bytes};
  check_result(trial);
  if (!trial.rejection.empty()) return trial;
  trial.seconds = seconds_of(kernel, operands);
  const double flops_of_a_term = kind_of(matmul_.dtype) == Kind::complex ? 8 : 2;
  trial.gflops = flops_of_a_term *
                 static_cast<double>(matmul_.batch.count() * matmul_.m * matmul_.n) *
                 static_cast<double>(matmul_.k) / trial.seconds / 1e9;
  return trial;
}

void TestBed::check_result(ProductTrial& trial) const {
  const DType dtype = matmul_.result_dtype();
  const std::int64_t m = matmul_.m;
  const std::int64_t n = matmul_.n;
  const std::shared_ptr<Buffer> on_host = allocate_host(result_bytes(matmul_));
  result_->read(result_->data(), on_host->data(), result_bytes(matmul_));
  const double most = std::pow(tolerance(matmul_), 2);
  double errors = 0;
  double sizes = 0;
  Values found(n);
  for (std::int64_t row = 0; row < matmul_.batch.count() * m; ++row) {
    cast_elements(dtype, on_host->data() + byte_size(dtype, row * n), 1, c128, found.data(), n);
    const std::complex<double>* expected = &expected_[row % rows_ * columns_];
    for (std::int64_t j = 0, column = row / m * n % columns_; j < n; ++j, ++column) {
      if (column == columns_) column = 0;
      const double error = std::norm(found[j] - expected[column]);
      if (!(error <= most)) {
        trial.rejection = format("element {} of row {} is {}, not {}", j, row,
                                 Scalar(c128, &found[j]).cast(dtype),
                                 Scalar(c128, &expected[column]).cast(dtype));
        return;
      }
      errors += error;
      sizes += std::norm(expected[column]);
    }
  }
  trial.relative_error = errors > 0 ? std::sqrt(errors / sizes) : 0;
}

// Kernels are timed in a replay if that is allowed. As in a steady run, the host's cost for each
// call then does not count.
std::unique_ptr<Recording> TestBed::recorded(const Kernel& kernel, const Operands& operands,
                                             std::size_t count) const {
  if (!may_replay_) return nullptr;
  std::vector<Launch> launches(count, {&kernel, operands, {}});
  for (std::size_t i = 1; i < count; ++i) launches[i].after = {i - 1};
  try {
    return accelerator_.record(launches);
  } catch (const DeviceError& error) {
    log_message(LogLevel::info, format("a kernel is timed without replay: {}", error.what()));
    return nullptr;
  }
}

double TestBed::seconds_of(const Kernel& kernel, const Operands& operands) const {
  constexpr double kBatchSeconds = 5e-3;
  constexpr double kMostInABatch = 200;
  const auto time = [this](const auto& start_work) {
    const auto start = std::chrono::steady_clock::now();
    start_work();
    result_->wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const double once = time([&] { kernel.run(operands); });
  if (once > 10 * kBatchSeconds) return once;

  const auto count = static_cast<std::size_t>(std::clamp(kBatchSeconds / once, 1.0, kMostInABatch));
  const std::unique_ptr<Recording> recording = recorded(kernel, operands, count);
  const auto start_batch = [&] {
    if (recording) return recording->launch();
    for (std::size_t i = 0; i < count; ++i) kernel.run(operands);
  };
  std::array<double, 7> times{};
  for (double& each : times) each = time(start_batch);
  std::ranges::sort(times);
  return times[times.size() / 2] / static_cast<double>(count);
}

}  // namespace muricea::cuda
