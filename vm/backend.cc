#include "muricea/vm/backend.h"

#include <algorithm>
#include <utility>

#include "muricea/core/log.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

class Sequence final : public Kernel {
 public:
  explicit Sequence(std::vector<std::unique_ptr<Kernel>> kernels) : kernels_(std::move(kernels)) {}

  void run(const Operands& operands) const override {
    for (const auto& kernel : kernels_) kernel->run(operands);
  }

  std::string method() const override { return format("{} pieces", kernels_.size()); }

  std::size_t scratch_bytes() const override {
    std::size_t most = 0;
    for (const auto& kernel : kernels_) most = std::max(most, kernel->scratch_bytes());
    return most;
  }

  int launches() const override {
    int total = 0;
    for (const auto& kernel : kernels_) total += kernel->launches();
    return total;
  }

 private:
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace

std::unique_ptr<Kernel> in_sequence(
    const Pieces& pieces, const std::function<std::unique_ptr<Kernel>(const Fused&)>& prepare) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  kernels.reserve(pieces.pieces.size());
  for (const Fused& piece : pieces.pieces) kernels.push_back(prepare(piece));
  return std::make_unique<Sequence>(std::move(kernels));
}

void Accelerator::report_failure(const std::string& reason) {
  log_message(warned_.exchange(true) ? LogLevel::info : LogLevel::warn,
              format("work moves from {} to the CPU: {}", device(), reason));
}

}  // namespace muricea
