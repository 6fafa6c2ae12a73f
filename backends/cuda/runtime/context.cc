#include "muricea/backends/cuda/runtime/context.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "muricea/backends/cuda/jit/exit_order.h"
#include "muricea/backends/cuda/jit/nvrtc.h"
#include "muricea/backends/cuda/speed/card_speed.h"
#include "muricea/core/base/float_mode.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"
#include "muricea/core/variable_state.h"

namespace muricea::cuda {
namespace {

constexpr int kOldestArchitecture = 75;

// After one of these errors the context and its memory are gone. The runtime and the driver API use
// the same numbers.
constexpr std::array kFatalCodes = {214, 226, 700, 702, 710, 714, 715,
                                    716, 717, 718, 719, 721, 810, 911};

std::atomic<bool> in_forked_child = false;
ExitMark runtime_mark;
ExitMark libraries_mark;

constexpr const char* kForked = "CUDA cannot be used in a child that was forked after it started";
constexpr const char* kExiting = "CUDA cannot be used while the process exits";

// This is called after cudart has registered its own exit handler, so that ours runs before that
// one.
void watch_the_process() {
  static const bool registered = [] {
    pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
    runtime_mark.place();
    // An exit handler that was registered before CUDA started runs after CUDA has shut down. It may
    // still save a checkpoint, so the Variables are copied to the host first.
    std::atexit([] {
      if (!in_forked_child) copy_variables_to_host();
    });
    return true;
  }();
  static_cast<void>(registered);
}

template <class Function>
void find(Function& function, const char* name, unsigned version) {
  void* address = nullptr;
  cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, nullptr);
  if (address == nullptr) fail<DeviceError>("the NVIDIA driver has no {}", name);
  function = reinterpret_cast<Function>(address);
}

CardAttributes attributes_of(int index, const cudaDeviceProp& properties) {
  const auto attribute = [index](cudaDeviceAttr which) {
    int value = 0;
    return cudaDeviceGetAttribute(&value, which, index) == cudaSuccess ? value : 0;
  };
  CardAttributes card = {
      .architecture = 10 * properties.major + properties.minor,
      .multiprocessors = properties.multiProcessorCount,
      .clock_hertz = 1e3 * attribute(cudaDevAttrClockRate),
      .memory_clock_hertz = 1e3 * attribute(cudaDevAttrMemoryClockRate),
      .memory_bus_bits = properties.memoryBusWidth,
      .f64_slowdown = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
      .is_geforce = std::string_view(properties.name).find("GeForce") != std::string_view::npos};
  // Atomics on host memory mean NVLink, as in Grace Hopper. Copies then bypass PCI Express.
  if (properties.integrated == 0 && properties.hostNativeAtomicSupported == 0) {
    card.link =
        read_pcie_link(format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                              properties.pciBusID, properties.pciDeviceID))
            .value_or(usual_pcie_link(card.architecture));
  }
  return card;
}

}  // namespace

int device_count() {
  if (in_forked_child) throw NoDevice(kForked);
  if (runtime_mark.is_passed()) throw NoDevice(kExiting);
  const DefaultFloatMode mode;  // the driver's threads inherit it
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  int driver_version = 0;
  cudaDriverGetVersion(&driver_version);
  if (driver_version == 0 || status == cudaErrorStubLibrary) throw NoDevice("no NVIDIA driver");
  watch_the_process();
  if (status == cudaErrorNoDevice) throw NoDevice("no CUDA device");
  if (status == cudaErrorCudartUnloading) throw NoDevice(kExiting);
  if (status == cudaErrorInsufficientDriver) {
    fail<DeviceError>("the NVIDIA driver is for CUDA {}, and {} is needed", driver_version / 1000,
                      CUDA_VERSION / 1000);
  }
  if (status != cudaSuccess)
    fail<DeviceError>("CUDA does not start: {}", cudaGetErrorString(status));
  return count;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `find` sets each
Driver::Driver() {
  find(get_device, "cuDeviceGet", 2000);
  find(retain_primary_context, "cuDevicePrimaryCtxRetain", 7000);
  find(push_context, "cuCtxPushCurrent", 4000);
  find(pop_context, "cuCtxPopCurrent", 4000);
  find(get_context_id, "cuCtxGetId", 12000);
  find(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", 10010);
  find(load_module, "cuModuleLoadData", 2000);
  find(unload_module, "cuModuleUnload", 2000);
  find(get_function, "cuModuleGetFunction", 2000);
  find(get_parameter, "cuFuncGetParamInfo", 12040);
  find(get_attribute, "cuFuncGetAttribute", 2020);
  find(set_attribute, "cuFuncSetAttribute", 9000);
  find(launch, "cuLaunchKernelEx", 11060);
  find(add_node, "cuGraphAddNode", 12030);
  find(get_node_type, "cuGraphNodeGetType", 10000);
  find(set_node, "cuGraphExecKernelNodeSetParams", 12000);
  find(get_pointer_attribute, "cuPointerGetAttribute", 4000);
  find(make_tensor_map, "cuTensorMapEncodeTiled", 12000);
  find(make_window_map, "cuTensorMapEncodeIm2col", 12000);
  find(error_text, "cuGetErrorString", 6000);
}

Context::Context(int index) : index_(index) {
  const DefaultFloatMode mode;
  const int count = device_count();
  if (index < 0 || index >= count) fail<NoDevice>("no CUDA device {}: there are {}", index, count);
  driver_.emplace();
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  name_ = properties.name;
  const CardAttributes card = attributes_of(index, properties);
  card_architecture_ = card.architecture;
  multiprocessors_ = card.multiprocessors;
  speed_ = speed_of(card);
  if (card_architecture_ < kOldestArchitecture) {
    fail<DeviceError>("{} is sm_{}, and the oldest supported is sm_{}", name_, card_architecture_,
                      kOldestArchitecture);
  }

  CUdevice handle = 0;
  check(driver().get_device(&handle, index), "finding the GPU");
  check(driver().retain_primary_context(&context_, handle), "creating the CUDA context");
  check(driver().get_context_id(context_, &id_), "creating the CUDA context");
  const Scope scope(*this);
  // The stream is a blocking one, so that it is ordered with the default stream, on which callers
  // fill the memory that they lend us.
  check(cudaStreamCreate(&stream_), "creating a CUDA stream");
  for (cudaEvent_t* event : {&caught_up_, &baton_}) {
    check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "creating a CUDA event");
  }
  note_library_started();
}

int Context::architecture() const {
  if (architecture_ != 0) return architecture_;
  try {
    return architecture_ = compiled_architecture(card_architecture_);
  } catch (const DeviceError&) {  // without NVRTC, only cuBLAS's kernels run
    return architecture_ = card_architecture_;
  }
}

Context::Scope::Scope(const Context& context) : context_(context) {
  if (const auto loss = context.loss()) throw DeviceError(*loss);
  context.check(context.driver().push_context(context.context_), "entering the CUDA context");
  context.driver().exchange_capture_mode(&capture_mode_);
}

Context::Scope::~Scope() {
  context_.driver().exchange_capture_mode(&capture_mode_);
  CUcontext popped = nullptr;
  context_.driver().pop_context(&popped);
}

std::optional<std::string> Context::loss() const {
  if (in_forked_child) return kForked;
  if (runtime_mark.is_passed()) return kExiting;
  // Many programs end with a reset, which is no fault, and so gets no warning.
  if (fatal_fault_ == nullptr && was_reset()) fatal_fault_ = "the program reset the device";
  const char* fault = fatal_fault_;
  if (fault == nullptr) return std::nullopt;
  return format("the CUDA context was lost: {}", fault);
}

void Context::note_library_started() const { libraries_mark.place(); }

std::optional<std::string> Context::refusal() const {
  if (libraries_mark.is_passed()) return kExiting;
  return loss();
}

bool Context::was_reset() const {
  unsigned long long id = 0;
  const CUresult status = driver().get_context_id(context_, &id);
  return status == CUDA_SUCCESS
             ? id != id_
             : status == CUDA_ERROR_CONTEXT_IS_DESTROYED || status == CUDA_ERROR_INVALID_CONTEXT;
}

void Context::release(const std::function<void()>& give_back) const noexcept {
  try {
    if (loss()) return;
    const Scope scope(*this);
    give_back();
  } catch (const std::exception& error) {
    log_message(LogLevel::info, error.what());
  }
}

void Context::check(cudaError_t status, std::string_view doing) const {
  if (status != cudaSuccess) fail_with(status, cudaGetErrorString(status), doing);
}

void Context::check(CUresult status, std::string_view doing) const {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().error_text(status, &text);
  fail_with(status, text != nullptr ? text : "unknown error", doing);
}

void Context::fail_with(int code, const char* text, std::string_view doing) const {
  if (code == cudaErrorMemoryAllocation)
    fail<MemoryError>("{}: {} is out of memory", doing, device());
  if (std::ranges::find(kFatalCodes, code) == kFatalCodes.end()) {
    fail<DeviceError>("{}: {}", doing, text);
  }
  const std::string message = format(
      "{}: {}; the values on {} are lost, and later runs use the CPU", doing, text, device());
  // The loss is also logged, since a destructor may be the first to notice it, and cannot throw.
  if (fatal_fault_.exchange(text) == nullptr) log_message(LogLevel::warn, message);
  throw DeviceError(message);
}

void Context::catch_up() const {
  check(cudaEventRecord(caught_up_, stream_), "waiting for the GPU");
  synchronize();
}

void Context::order(cudaStream_t awaited, cudaStream_t waiting) const {
  constexpr const char* kDoing = "RunOptions::stream";
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(awaited, &capture), kDoing);
  if (capture != cudaStreamCaptureStatusNone) {
    fail<DeviceError>("{}: it is being captured, and a run cannot be part of your CUDA Graph",
                      kDoing);
  }
  const std::scoped_lock lock(ordering_);
  check(cudaEventRecord(baton_, awaited), kDoing);
  check(cudaStreamWaitEvent(waiting, baton_), kDoing);
}

void Context::synchronize() const { check(cudaStreamSynchronize(stream_), "waiting for the GPU"); }

}  // namespace muricea::cuda
