#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "muricea/vm/backend.h"

namespace muricea::test {

/// Wraps an accelerator, and tracks how much memory is allocated through it.
class Metered final : public Accelerator, public std::enable_shared_from_this<Metered> {
 public:
  explicit Metered(std::shared_ptr<Accelerator> inner) : inner_(std::move(inner)) {}

  std::size_t most_bytes() const { return most_; }
  /// Beyond this, allocations fail as if the rest of the card were taken.
  std::atomic<std::size_t> capacity = SIZE_MAX;
  /// Called before each allocation.
  std::function<void(std::size_t bytes)> on_allocate;

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    if (on_allocate) on_allocate(bytes);
    // Over capacity, request an impossible size, so that the real accelerator throws its own error.
    std::shared_ptr<Buffer> buffer =
        inner_->allocate(held_ + bytes > capacity ? kBeyondAnyCard : bytes);
    const std::scoped_lock lock(mutex_);
    most_ = std::max<std::size_t>(most_, held_ += bytes);
    return {buffer.get(),
            [self = shared_from_this(), buffer, bytes](Buffer*) { self->held_ -= bytes; }};
  }

  Device device() const override { return inner_->device(); }
  std::string description() const override { return inner_->description(); }
  bool claims(const OpCall& call) const override { return inner_->claims(call); }
  Offer offer(const Instruction& instruction) const override { return inner_->offer(instruction); }
  bool takes(const MatmulChain& chain, const KernelPolicy& policy) const override {
    return inner_->takes(chain, policy);
  }
  bool takes_thin(const ThinMatmul& matmul, const KernelPolicy& policy) const override {
    return inner_->takes_thin(matmul, policy);
  }
  std::unique_ptr<Kernel> prepare(const Operation& operation, const KernelPolicy& policy,
                                  Counters& counters) override {
    return inner_->prepare(operation, policy, counters);
  }
  void copy(const std::byte* source, std::byte* target, std::size_t bytes) override {
    inner_->copy(source, target, bytes);
  }
  void fetch(const Box& source, std::byte* target) override { inner_->fetch(source, target); }
  void store(const std::byte* source, const Box& target) override { inner_->store(source, target); }
  std::unique_ptr<Event> mark() override { return inner_->mark(); }
  void wait() override { inner_->wait(); }
  std::optional<std::string> start() override { return inner_->start(); }
  bool may_start() override { return inner_->may_start(); }
  bool lost() const override { return inner_->lost(); }
  CardMemory memory() override {
    const CardMemory real = inner_->memory();
    return {real.total,
            std::min<std::size_t>(real.free, capacity - std::min<std::size_t>(capacity, held_))};
  }
  std::shared_ptr<Buffer> wrap(void* data) override { return inner_->wrap(data); }
  std::shared_ptr<Buffer> try_to_allocate_pinned(std::size_t bytes) override {
    return inner_->try_to_allocate_pinned(bytes);
  }
  void follow(void* stream) override { inner_->follow(stream); }
  void lead(void* stream) override { inner_->lead(stream); }
  void read(const std::byte* source, void* target, std::size_t bytes) override {
    inner_->read(source, target, bytes);
  }
  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return inner_->record(launches);
  }
  DeviceSpeed speed() const override { return inner_->speed(); }
  double startup_seconds(std::span<const Instruction> instructions, int threads) const override {
    return inner_->startup_seconds(instructions, threads);
  }
  double transfer_seconds(std::size_t bytes) const override {
    return inner_->transfer_seconds(bytes);
  }

 private:
  static constexpr std::size_t kBeyondAnyCard = std::size_t{1} << 50;

  std::shared_ptr<Accelerator> inner_;
  std::mutex mutex_;
  std::atomic<std::size_t> held_ = 0;
  std::atomic<std::size_t> most_ = 0;
};

}  // namespace muricea::test
