#include "muricea/tests/support/fake_gpu.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "muricea/backends/cpu/backend.h"
#include "muricea/backends/cuda/speed/costs.h"
#include "muricea/core/base/error.h"
#include "muricea/core/tensor_data.h"
#include "muricea/vm/gate.h"

namespace muricea::test {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::byte kGarbage{0xa5};

class FakeGate final : public Kernel {
 public:
  explicit FakeGate(const Gate& gate) : gate_(gate) {}

  void run(const Operands& operands) const override {
    if (!gate_.is_a_kernel()) return;
    auto& record = *reinterpret_cast<GateRecord*>(operands.outputs[0]);
    if (gate_.steps == 0) record = decided(0, operands);
    for (int i = 0; i < gate_.steps && record.has_stopped == 0; ++i)
      record = decided(record.step + 1, operands);
  }

  std::string method() const override { return "gate"; }
  const Gate* gate() const override { return &gate_; }

 private:
  GateRecord decided(std::int64_t step, const Operands& operands) const {
    const std::int64_t set = step % gate_.sets;
    if (gate_.condition_pitch == 0) {
      const auto* given = reinterpret_cast<const std::int64_t*>(operands.inputs[0]);
      const std::int64_t count = given != nullptr
                                     ? std::clamp<std::int64_t>(*given, 0, gate_.most_steps)
                                     : gate_.most_steps;
      return {step, gate_.backwards ? count - 1 - step : step, set, step >= count ? 1 : 0};
    }
    const bool holds = operands.inputs[0][set * gate_.condition_pitch] != std::byte{0} &&
                       (operands.fault == nullptr || operands.fault->check_plus_one == 0);
    if (holds && step == gate_.most_steps) operands.fault->raise(gate_.limit_check.value(), step);
    return {step, step, set, holds && step < gate_.most_steps ? 0 : 1};
  }

  Gate gate_;
};

}  // namespace

class FakeGpu::Memory final : public Buffer {
 public:
  Memory(std::shared_ptr<FakeGpu> gpu, std::shared_ptr<Buffer> block, std::size_t bytes)
      : Buffer(block->data() + kGuardBytes, gpu->device()),
        gpu_(std::move(gpu)),
        block_(std::move(block)),
        bytes_(bytes) {
    std::fill_n(block_->data(), bytes + 2 * kGuardBytes, kGarbage);
    const std::scoped_lock lock(gpu_->mutex_);
    gpu_->blocks_[data()] = bytes;
  }

  ~Memory() override {
    EXPECT_EQ(std::count(block_->data(), data(), kGarbage), kGuardBytes)
        << "a write before a buffer";
    EXPECT_EQ(std::count(data() + bytes_, data() + bytes_ + kGuardBytes, kGarbage), kGuardBytes)
        << "a write past a buffer";
    const std::scoped_lock lock(gpu_->mutex_);
    gpu_->blocks_.erase(data());
  }

  void read(const std::byte* source, void* target, std::size_t bytes) const override {
    copy(source, target, bytes);
  }
  void write(const void* source, std::byte* target, std::size_t bytes) override {
    copy(source, target, bytes);
  }
  void wait() const override { gpu_->require_alive(); }

 private:
  void copy(const void* source, void* target, std::size_t bytes) const {
    gpu_->start_copy();
    EXPECT_NE(gpu_->owns(source), gpu_->owns(target));
    std::memcpy(target, source, bytes);
  }

  std::shared_ptr<FakeGpu> gpu_;
  std::shared_ptr<Buffer> block_;
  std::size_t bytes_;
};

class FakeGpu::FakeKernel final : public Kernel {
 public:
  FakeKernel(FakeGpu& gpu, std::unique_ptr<Kernel> kernel, bool is_library_call,
             std::size_t extra_bytes)
      : gpu_(gpu),
        kernel_(std::move(kernel)),
        is_library_call_(is_library_call),
        extra_bytes_(extra_bytes) {}

  void run(const Operands& operands) const override {
    gpu_.require_alive();
    if (gpu_.launches.blows()) {
      gpu_.lost_ = gpu_.launch_failure_is_fatal;
      throw DeviceError("the launch failed");
    }
    for (const auto& list : {operands.inputs, operands.outputs}) {
      for (const std::byte* address : list) EXPECT_TRUE(address == nullptr || gpu_.owns(address));
    }
    // A copy on the device is given no scratch, which the CPU's kernel for it needs.
    const bool has_none = operands.scratch == nullptr || gpu_.needs_no_scratch;
    const auto own_scratch = allocate_host(has_none ? kernel_->scratch_bytes() : 0);
    Operands complete = operands;
    if (has_none) complete.scratch = own_scratch->data();
    kernel_->run(complete);
  }

  std::string method() const override { return kernel_->method(); }
  std::size_t scratch_bytes() const override {
    return (gpu_.needs_no_scratch ? 0 : kernel_->scratch_bytes()) + extra_bytes_;
  }
  bool rebindable() const override { return !is_library_call_; }

 private:
  FakeGpu& gpu_;
  std::unique_ptr<Kernel> kernel_;
  bool is_library_call_;
  std::size_t extra_bytes_;
};

// It always runs the last launch whose dependencies are done, so a missing dependency gives wrong
// values.
class FakeGpu::FakeRecording final : public Recording {
 public:
  explicit FakeRecording(std::span<const Launch> list) {
    for (const Launch& each : list) {
      nodes_.push_back({each.kernel, each.after});
      nodes_.back().bind(each.operands);
    }
  }

  void rebind(std::size_t launch, const Operands& operands) override {
    EXPECT_TRUE(nodes_.at(launch).kernel->rebindable());
    nodes_.at(launch).bind(operands);
  }

  void launch() override {
    std::vector<bool> done(nodes_.size());
    const auto is_done = [&done](std::size_t i) -> bool { return done[i]; };
    for (std::size_t left = nodes_.size(); left > 0;) {
      std::size_t next = nodes_.size() - 1;
      while (done.at(next) || !std::ranges::all_of(nodes_[next].after, is_done)) --next;
      for (const std::size_t end = run_from(next, /*is_taken=*/true); next < end; ++next, --left)
        done[next] = true;
    }
  }

 private:
  struct Node {
    const Kernel* kernel;
    std::vector<std::size_t> after;
    std::vector<std::byte*> inputs = {};
    std::vector<std::byte*> outputs = {};
    std::byte* scratch = nullptr;
    IndexFault* fault = nullptr;

    void bind(const Operands& operands) {
      inputs.assign(operands.inputs.begin(), operands.inputs.end());
      outputs.assign(operands.outputs.begin(), operands.outputs.end());
      scratch = operands.scratch;
      fault = operands.fault;
    }
    void run() const { kernel->run({inputs, outputs, scratch, fault}); }
    bool goes_on() const { return reinterpret_cast<GateRecord*>(outputs[0])->has_stopped == 0; }
  };

  // Runs or skips a launch, or the whole loop or branch that it begins. Returns the next launch.
  // NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
  std::size_t run_from(std::size_t first, bool is_taken) const {
    const Node& node = nodes_[first];
    if (is_taken) node.run();
    if (node.kernel->gate() == nullptr) return first + 1;
    const bool enters = is_taken && node.goes_on();
    std::size_t last = run_body(first + 1, enters);
    const Gate::Role role = nodes_[last].kernel->gate()->role;
    if (role == Gate::Role::begin_else) last = run_body(last + 1, is_taken && !enters);
    while (role == Gate::Role::end_while && enters && node.goes_on()) run_body(first + 1, true);
    return last + 1;
  }

  // Returns the gate that ends the body, which it also runs.
  std::size_t run_body(std::size_t next, bool is_taken) const {
    while (nodes_[next].kernel->gate() == nullptr || nodes_[next].kernel->gate()->begins())
      next = run_from(next, is_taken);
    if (is_taken) nodes_[next].run();
    return next;
  }
  // NOLINTEND(misc-no-recursion)

  std::vector<Node> nodes_;
};

FakeGpu::FakeGpu() : host_(cpu::make_backend(1)) {}

Tensor FakeGpu::upload(const Tensor& tensor) {
  Tensor copy =
      dense_tensor(tensor.dtype(), tensor.shape(), allocate(TensorData::of(tensor).bytes()));
  write_elements(dense_on_host(tensor).data(), copy);
  return copy;
}

std::size_t FakeGpu::bytes_in_use() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& block : blocks_) total += block.second;
  return total;
}

Offer FakeGpu::offer(const Instruction& instruction) const {
  const auto* call = std::get_if<CustomCall>(&instruction.operation);
  if (call != nullptr && call->op->cuda_source.empty())
    return {.refusal = "the op has no CUDA kernel"};
  if (card) return {.seconds = cuda::costs::of_work(instruction, speed())};
  return {.seconds = 5e-6 + host_->offer(instruction).seconds / 200};
}

void FakeGpu::compile_or_defer(const Operation& operation, SetupQueue* setup) {
  // Fused kernels with the same number of steps share a key.
  const auto* fused = std::get_if<Fused>(&operation);
  const std::string key = fused != nullptr ? std::to_string(fused->steps.size()) + " steps"
                          : std::holds_alternative<Matmul>(operation) ? "matmul"
                                                                      : "other";
  const auto task = [this, key] {
    compile(key);
    const std::scoped_lock lock(mutex_);
    compiled_.insert(key);
    return nullptr;
  };
  if (const std::scoped_lock lock(mutex_); compiled_.contains(key)) return;
  if (setup == nullptr || !setup->defer(key, 0, task)) task();
}

std::unique_ptr<Kernel> FakeGpu::prepare(const Operation& operation, const KernelPolicy& policy,
                                         Counters& counters) {
  require_alive();
  if (std::holds_alternative<MatmulChain>(operation)) throw DeviceError("it runs no chains");
  const bool is_matmul = std::holds_alternative<Matmul>(operation);
  const auto& lacking = is_matmul ? no_products : no_compiler;
  if (lacking) throw DeviceError(*lacking);
  if (compile) compile_or_defer(operation, policy.setup);
  if (compiles.blows()) throw DeviceError("the compile failed");
  ++counters.compiles;
  return std::make_unique<FakeKernel>(*this, host_->prepare(operation, policy, counters), is_matmul,
                                      is_matmul && !policy.spare_memory ? lavish_scratch_bytes : 0);
}

void FakeGpu::read(const std::byte* source, void* target, std::size_t bytes) {
  require_alive();
  EXPECT_TRUE(owns(source));
  std::memcpy(target, source, bytes);
}

void FakeGpu::copy(const std::byte* source, std::byte* target, std::size_t bytes) {
  start_copy();
  EXPECT_TRUE(owns(source) && owns(target));
  std::memcpy(target, source, bytes);
}

bool FakeGpu::claims(const OpCall& call) const {
  constexpr int kOldestForAttention = 80;
  if (call.attention && started && card && card->architecture < kOldestForAttention) return false;
  if (const auto convolution = convolution_in(call); convolution && guesses_convolutions)
    return convolution->channels_last && !started;
  return !(expands_composites && call.expansion) && host_->claims(call);
}

std::unique_ptr<Recording> FakeGpu::record(std::span<const Launch> list) {
  require_alive();
  if (recordings.blows()) throw DeviceError("the capture failed");
  return std::make_unique<FakeRecording>(list);
}

std::unique_ptr<Kernel> FakeGpu::prepare_gate(const Gate& gate, const KernelPolicy& /*policy*/,
                                              Counters& /*counters*/) {
  return std::make_unique<FakeGate>(gate);
}

std::shared_ptr<Buffer> FakeGpu::allocate(std::size_t bytes) {
  require_alive();
  if (allocations.blows() || bytes > memory().free) throw MemoryError("out of memory");
  return std::make_shared<Memory>(shared_from_this(), allocate_host(bytes + 2 * kGuardBytes),
                                  bytes);
}

CardMemory FakeGpu::memory() {
  const std::size_t total = capacity;
  return {total, total - std::min(total, bytes_in_use())};
}

void FakeGpu::fetch(const Box& source, std::byte* target) {
  start_copy();
  EXPECT_TRUE(owns(target) && owns(target + source.bytes()));
  pack_box(source, target, 1);
}

void FakeGpu::store(const std::byte* source, const Box& target) {
  require_alive();
  target.unpack(0, target.bytes() / 2,
                source);  // a failing copy has already written part of the target
  start_copy();
  EXPECT_TRUE(owns(source) && owns(source + target.bytes()) && !owns(target.first));
  unpack_box(source, target, 1);
}

std::unique_ptr<Event> FakeGpu::mark() {
  struct Now : Event {
    std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
    double seconds_since(const Event& earlier) const override {
      return std::chrono::duration<double>(time - static_cast<const Now&>(earlier).time).count();
    }
  };
  return std::make_unique<Now>();
}

void FakeGpu::log_range(const char* name) {
  if (ranges) ranges->emplace_back(name);
}

void FakeGpu::start_copy() {
  require_alive();
  if (copies.blows()) throw DeviceError("the copy failed");
}

std::shared_ptr<Buffer> FakeGpu::wrap(void* /*data*/) {
  throw DeviceError("no caller owns its memory");
}

std::optional<std::string> FakeGpu::start() {
  started = true;
  return lost_ ? "the context was lost" : missing;
}

DeviceSpeed FakeGpu::speed() const { return cuda::speed_of(card && started ? *card : cuda::kH100); }

double FakeGpu::startup_seconds(std::span<const Instruction> /*instructions*/,
                                int /*threads*/) const {
  return started ? 0 : 0.3;
}

double FakeGpu::transfer_seconds(std::size_t bytes) const {
  if (card) return cuda::costs::of_transfer(bytes, speed());
  return 1e-5 + static_cast<double>(bytes) / 2e9;
}

bool FakeGpu::owns(const void* address) const {
  const auto* byte = static_cast<const std::byte*>(address);
  const std::scoped_lock lock(mutex_);
  const auto after = blocks_.upper_bound(byte);
  return after != blocks_.begin() && byte <= std::prev(after)->first + std::prev(after)->second;
}

void FakeGpu::require_alive() const {
  if (lost_) throw DeviceError("the context was lost");
}

}  // namespace muricea::test
