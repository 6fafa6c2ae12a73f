// One GPU as this process uses it: its primary context, which the host program may share, and the
// stream on which all of Muricea's work for it is ordered.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "muricea/core/base/device.h"
#include "muricea/core/base/error.h"
#include "muricea/vm/device_speed.h"

namespace muricea::cuda {

/// The driver API's functions, each at a fixed version of its ABI. They are looked up through
/// cudart, so that nothing links against the driver.
struct Driver {
  Driver();

  PFN_cuDeviceGet_v2000 get_device;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain_primary_context;
  PFN_cuCtxPushCurrent_v4000 push_context;
  PFN_cuCtxPopCurrent_v4000 pop_context;
  PFN_cuCtxGetId_v12000 get_context_id;
  PFN_cuThreadExchangeStreamCaptureMode_v10010 exchange_capture_mode;
  PFN_cuModuleLoadData_v2000 load_module;
  PFN_cuModuleUnload_v2000 unload_module;
  PFN_cuModuleGetFunction_v2000 get_function;
  PFN_cuFuncGetParamInfo_v12040 get_parameter;
  PFN_cuFuncGetAttribute_v2020 get_attribute;
  PFN_cuFuncSetAttribute_v9000 set_attribute;
  PFN_cuLaunchKernelEx_v11060 launch;
  PFN_cuGraphAddNode_v12030 add_node;
  PFN_cuGraphNodeGetType_v10000 get_node_type;
  PFN_cuGraphExecKernelNodeSetParams_v12000 set_node;
  PFN_cuPointerGetAttribute_v4000 get_pointer_attribute;
  PFN_cuTensorMapEncodeTiled_v12000 make_tensor_map;
  PFN_cuTensorMapEncodeIm2col_v12000 make_window_map;
  PFN_cuGetErrorString_v6000 error_text;
};

/// There is no GPU at all, as opposed to a GPU that fails. This is not worth a warning.
struct NoDevice : DeviceError {
  using DeviceError::DeviceError;
};

/// Throws NoDevice or another DeviceError.
int device_count();

/// A Context is never destroyed, since CUDA may not be called once the process is exiting.
class Context {
 public:
  /// Throws NoDevice or another DeviceError.
  explicit Context(int index);

  /// Makes the context the thread's current one, and restores the former on destruction.
  class Scope {
   public:
    /// Throws a DeviceError if the context is unusable.
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Context& context_;
    /// The scope also relaxes the thread's capture mode. Otherwise an allocation of ours would
    /// invalidate a graph capture in one of the program's other threads.
    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  Device device() const { return Device::cuda(index_); }
  const Driver& driver() const { return *driver_; }
  cudaStream_t stream() const { return stream_; }
  const std::string& name() const { return name_; }
  /// The card's compute capability, such as 90 for sm_90.
  int card_architecture() const { return card_architecture_; }
  /// The architecture that our kernels are compiled for. It is older than the card's if NVRTC does
  /// not know the card, or MURICEA_CUDA_ARCHITECTURE says so.
  int architecture() const;
  int multiprocessors() const { return multiprocessors_; }
  const DeviceSpeed& speed() const { return speed_; }

  /// Returns why the context can never be used again, if that is so: a fatal fault, a reset, a fork
  /// or the process's exit.
  std::optional<std::string> loss() const;
  /// Returns why no new work may start, if that is so. Either the context is lost, or exit has
  /// begun to shut down a library whose kernels a recorded graph may hold. Until the context is
  /// lost, its memory can still be read.
  std::optional<std::string> refusal() const;
  /// Call it when such a library, for example cuBLAS, has been loaded and set up.
  void note_library_started() const;
  /// Calls `give_back` in a Scope, unless the context is lost. Errors are only logged, so
  /// destructors can use it.
  void release(const std::function<void()>& give_back) const noexcept;

  /// If the status is a failure, these throw a DeviceError or a MemoryError whose message begins
  /// with `doing`.
  void check(cudaError_t status, std::string_view doing) const;
  void check(CUresult status, std::string_view doing) const;

  /// Waits for the work on our stream. It needs a Scope.
  void synchronize() const;
  /// Does the same, and also waits for the legacy default stream, as any new work on our stream
  /// would.
  void catch_up() const;
  /// Makes later work on `waiting` wait for the work that is on `awaited` by now. It needs a Scope.
  void order(cudaStream_t awaited, cudaStream_t waiting) const;

 private:
  [[noreturn]] void fail_with(int code, const char* text, std::string_view doing) const;
  bool was_reset() const;

  int index_;
  std::optional<Driver> driver_;
  CUcontext context_ = nullptr;
  unsigned long long id_ = 0;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t caught_up_ = nullptr;
  mutable std::mutex ordering_;
  cudaEvent_t baton_ = nullptr;
  std::string name_;
  int card_architecture_ = 0;
  mutable std::atomic<int> architecture_ = 0;
  int multiprocessors_ = 0;
  DeviceSpeed speed_;
  /// The driver's text for the fault that killed the context, or null.
  mutable std::atomic<const char*> fatal_fault_ = nullptr;
};

}  // namespace muricea::cuda
