#include "muricea/vm/runner.h"

#include <utility>

#include "muricea/core/tensor_data.h"
#include "muricea/vm/constants.h"
#include "muricea/vm/index_faults.h"
#include "muricea/vm/transfer.h"

namespace muricea {

// Where a value is during a run.
struct Runner::Place {
  Buffer* buffer = nullptr;
  std::byte* address = nullptr;

  static Place of(const Tensor& tensor) {
    Buffer* buffer = TensorData::of(tensor).buffer.get();
    return {buffer, buffer->data()};
  }
};

// The memory that one run has to itself on one side.
struct Runner::Frame {
  std::shared_ptr<Buffer> arena;
  std::vector<Place> places;
  std::vector<std::shared_ptr<const Tensor>> constants;
  /// For each input, room for a copy. It is allocated when an input first cannot be used in place.
  std::vector<std::optional<Tensor>> staging;
};

struct Runner::Workspace {
  BySide<Frame> frames;
  bool ready = false;
  std::vector<std::byte*> addresses;
};

class Runner::Run {
 public:
  Run(Runner& runner, Workspace& workspace)
      : runner_(runner),
        program_(*runner.program_),
        plan_(runner.plan_),
        counters_(runner.counters_),
        workspace_(workspace) {}

  std::vector<Tensor> operator()(std::span<const Tensor> inputs, std::span<const Tensor> targets) {
    for (const Side side : {Side::host, Side::device}) {
      on(side, std::nullopt, [&] {
        if (!workspace_.ready) set_up(side);
        bind_inputs(side, inputs);
      });
    }
    workspace_.ready = true;
    std::vector<Tensor> results = bind_outputs(targets);
    on(Side::device, std::nullopt, [&] { open_device_checks(inputs); });

    for (const Action& action : plan_.actions) {
      std::visit([this](const auto& each) { perform(each); }, action);
    }

    for (std::size_t i = 0; i < results.size(); ++i) {
      on(plan_.output_sides[i], std::nullopt, [&] {
        attach_checks(results[i]);
        if (targets.empty() || targets[i].data() == results[i].data()) return;
        copy_tensor(results[i], targets[i], *runner_.backends_.device, counters_);
        attach_checks(targets[i]);
      });
    }
    return targets.empty() ? results : std::vector<Tensor>(targets.begin(), targets.end());
  }

 private:
  // A failure of the accelerator becomes a Setback. One of the host has no remedy.
  template <class Function>
  static void on(Side side, std::optional<std::size_t> instruction, const Function& work) {
    try {
      work();
    } catch (const DeviceError& error) {
      if (side == Side::host) throw;
      throw Setback(error.what(), instruction);
    } catch (const MemoryError& error) {
      if (side == Side::host) throw;
      throw Setback(error.what(), instruction);
    }
  }

  void set_up(Side side) {
    const SideMemory& memory = plan_.memory[side];
    Frame& frame = workspace_.frames[side];
    frame.places.resize(program_.values.size());
    frame.staging.resize(program_.input_count);
    if (memory.arena_bytes > 0) {
      frame.arena = allocate(runner_.backends_[side], memory.arena_bytes, counters_);
    }
    for (const auto& [value, offset] : memory.intermediates) {
      frame.places[value] = {frame.arena.get(), frame.arena->data() + offset};
    }
    for (const ValueId value : memory.constants) {
      frame.constants.push_back(resident_constant(program_.values[value].constant.value(), side,
                                                  runner_.backends_, counters_));
      frame.places[value] = Place::of(*frame.constants.back());
    }
  }

  void bind_inputs(Side side, std::span<const Tensor> inputs) {
    Backend& backend = runner_.backends_[side];
    Frame& frame = workspace_.frames[side];
    for (const ValueId value : plan_.memory[side].inputs) {
      const Tensor& given = inputs[value];
      if (usable_in_place(given, backend)) {
        frame.places[value] = Place::of(given);
        continue;
      }
      std::optional<Tensor>& staged = frame.staging[value];
      if (!staged) {
        staged = dense_tensor(given.dtype(), given.shape(),
                              allocate(backend, program_.values[value].bytes(), counters_));
      }
      copy_tensor(given, *staged, *runner_.backends_.device, counters_);
      frame.places[value] = Place::of(*staged);
    }
  }

  std::vector<Tensor> bind_outputs(std::span<const Tensor> targets) {
    std::vector<Tensor> results(program_.outputs.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const ValueId output = program_.outputs[i];
      const TensorType& type = program_.values[output].type;
      const Side side = plan_.output_sides[i];
      Backend& backend = runner_.backends_[side];
      if (!targets.empty() && usable_in_place(targets[i], backend)) {
        results[i] = targets[i];
      } else {
        on(side, std::nullopt, [&] {
          results[i] = dense_tensor(type.dtype, type.shape,
                                    runner_.output_pools_[i]->take(backend, counters_));
        });
      }
      workspace_.frames[side].places[output] = Place::of(results[i]);
    }
    return results;
  }

  void open_device_checks(std::span<const Tensor> inputs) {
    if (!runner_.uses_device_) return;
    inherited_checks_ = open_checks(inputs);
    if (program_.index_checks.empty()) return;
    device_fault_ = std::make_shared<DeviceFault>(
        runner_.fault_pool_->take(*runner_.backends_.device, counters_),
        std::shared_ptr<const std::vector<IndexCheck>>(runner_.program_, &program_.index_checks));
  }

  void attach_checks(const Tensor& result) const {
    if (result.device().is_cpu()) return;
    DeferredChecks checks = inherited_checks_;
    if (device_fault_) checks.push_back(device_fault_);
    TensorData::of(result).buffer->set_checks(std::move(checks));
  }

  void perform(const Compute& compute) {
    const Instruction& instruction = program_.instructions[compute.instruction];
    const Frame& frame = workspace_.frames[compute.side];
    std::vector<std::byte*>& addresses = workspace_.addresses;
    addresses.clear();
    for (const ValueId value : instruction.inputs) addresses.push_back(frame.places[value].address);
    for (const ValueId value : instruction.outputs)
      addresses.push_back(frame.places[value].address);

    IndexFault host_fault;
    const Operands operands{
        .inputs = std::span(addresses).first(instruction.inputs.size()),
        .outputs = std::span(addresses).last(instruction.outputs.size()),
        .scratch = frame.arena ? frame.arena->data() + compute.scratch_offset : nullptr,
        .fault = compute.side == Side::host ? &host_fault
                 : device_fault_            ? device_fault_->address()
                                            : nullptr,
    };
    on(compute.side, compute.instruction, [&] { compute.kernel->run(operands); });
    counters_.kernels += static_cast<std::uint64_t>(compute.kernel->launches());
    throw_if_faulted(host_fault, program_.index_checks);
  }

  void perform(const Transfer& transfer) {
    const Place& host = workspace_.frames.host.places[transfer.value];
    const Place& device = workspace_.frames.device.places[transfer.value];
    const std::size_t bytes = program_.values[transfer.value].bytes();
    on(Side::device, std::nullopt, [&] {
      if (transfer.to == Side::device) {
        device.buffer->write(host.address, device.address, bytes);
        return;
      }
      // The host is never shown a value that came from a bad index.
      for (const auto& check : inherited_checks_) check->verify();
      if (device_fault_) device_fault_->verify_so_far();
      device.buffer->read(device.address, host.address, bytes);
    });
    ++counters_.transfers;
    counters_.transfer_bytes += bytes;
  }

  Runner& runner_;
  const Program& program_;
  const Plan& plan_;
  Counters& counters_;
  Workspace& workspace_;
  DeferredChecks inherited_checks_;
  std::shared_ptr<DeviceFault> device_fault_;
};

Runner::Runner(std::shared_ptr<const Program> program, Plan plan, Backends backends,
               Counters& counters)
    : program_(std::move(program)),
      plan_(std::move(plan)),
      backends_(std::move(backends)),
      counters_(counters),
      uses_device_(plan_.uses(Side::device)),
      fault_pool_(std::make_shared<BufferPool>(sizeof(IndexFault))) {
  for (const ValueId output : program_->outputs) {
    output_pools_.push_back(std::make_shared<BufferPool>(program_->values[output].bytes()));
  }
}

Runner::~Runner() = default;

std::unique_ptr<Runner::Workspace> Runner::lease() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Workspace>();
  std::unique_ptr<Workspace> workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

std::vector<Tensor> Runner::run(std::span<const Tensor> inputs, std::span<const Tensor> targets) {
  std::unique_ptr<Workspace> workspace = lease();
  std::vector<Tensor> results = Run(*this, *workspace)(inputs, targets);
  // Work may still be in flight in it, but the accelerator does the next run's work after that.
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(workspace));
  return results;
}

}  // namespace muricea
