#include "muricea/backends/cuda/jit/nvrtc.h"

#include <nvrtc.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/jit/exit_order.h"
#include "muricea/backends/cuda/jit/shared_library.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/float_mode.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"
#include "muricea/kernels/cuda/templates.h"

namespace muricea::cuda {
namespace {

ExitMark nvrtc_mark;

struct Nvrtc {
  SharedLibrary library{"nvrtc"};
  MURICEA_IMPORT(nvrtcVersion);
  MURICEA_IMPORT(nvrtcGetErrorString);
  MURICEA_IMPORT(nvrtcCreateProgram);
  MURICEA_IMPORT(nvrtcDestroyProgram);
  MURICEA_IMPORT(nvrtcCompileProgram);
  MURICEA_IMPORT(nvrtcGetProgramLogSize);
  MURICEA_IMPORT(nvrtcGetProgramLog);
  MURICEA_IMPORT(nvrtcGetCUBINSize);
  MURICEA_IMPORT(nvrtcGetCUBIN);
  MURICEA_IMPORT(nvrtcGetPTXSize);
  MURICEA_IMPORT(nvrtcGetPTX);
  MURICEA_IMPORT(nvrtcGetNumSupportedArchs);
  MURICEA_IMPORT(nvrtcGetSupportedArchs);
  std::string version;
  std::vector<int> architectures;

  Nvrtc() {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    version = format("{}.{}", major, minor);
    // NVRTC looks for this library only on the loader's path, so it is loaded here first.
    library.load_neighbour("libnvrtc-builtins.so." + version);
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    architectures.resize(count);
    nvrtcGetSupportedArchs(architectures.data());
    nvrtc_mark.place();
  }
};

const Nvrtc& nvrtc() {
  static const auto* const loaded = new Nvrtc;
  return *loaded;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC: {}", nvrtc().nvrtcGetErrorString(result));
}

int architecture_cap() {
  const char* setting = std::getenv("MURICEA_CUDA_ARCHITECTURE");
  if (setting == nullptr || *setting == '\0') return INT_MAX;
  const std::string_view text = setting;
  int cap = 0;
  if (std::from_chars(text.begin(), text.end(), cap).ptr != text.end())
    fail<DeviceError>("MURICEA_CUDA_ARCHITECTURE is \"{}\", and has to be a number such as 80",
                      printable(setting));
  return cap;
}

// The suffix "a" allows Hopper's own instructions. It costs no portability, since machine code
// serves only one architecture anyway.
std::string target_for(int architecture, bool as_ptx) {
  if (as_ptx) return format("compute_{}", architecture);
  return format("sm_{}{}", architecture, architecture == 90 ? "a" : "");
}

// How NVRTC is run for one card.
struct Invocation {
  Invocation(int architecture, Dialect dialect) {
    const int known = compiled_architecture(architecture);
    as_ptx = known != architecture;
    options = {
        "--gpu-architecture=" + target_for(known, as_ptx),
        "--std=c++20",
        // Otherwise NVRTC takes a generic lambda for a host function.
        "--device-as-default-execution-space",
        // Fusion must change no result, so a multiply and an add are never contracted.
        "--fmad=false",
        // Otherwise NVRTC changes the process's stack limit, and opens the driver for its own
        // cache.
        "--modify-stack-limit=false",
        "--no-cache",
    };
    if (dialect == Dialect::minimal) options.emplace_back("--minimal");
  }

  std::string cache_key(const std::string& source) const {
    return format("{}\n{}\n{}", toolchain(), join(options, " "), source);
  }

  bool as_ptx;
  std::vector<std::string> options;
};

std::string first_error(nvrtcProgram program) {
  std::size_t size = 0;
  check(nvrtc().nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '\0');
  check(nvrtc().nvrtcGetProgramLog(program, log.data()));
  log.resize(log.find('\0') == std::string::npos ? size : log.find('\0'));
  log_message(LogLevel::info, "NVRTC says:\n" + log);

  const std::size_t error = log.find("error");
  const std::size_t start = error == std::string::npos ? 0 : log.rfind('\n', error) + 1;
  return printable(log.substr(start, log.find('\n', start) - start));
}

std::string compile(const std::string& source, const Invocation& invocation) {
  const auto& [as_ptx, options] = invocation;
  if (nvrtc_mark.is_passed()) throw DeviceError("NVRTC cannot be used while the process exits");
  const DefaultFloatMode mode;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const TemplateFile& file : template_files()) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtc().nvrtcCreateProgram(&program, source.c_str(), "kernel.cu",
                                   static_cast<int>(names.size()), texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc().nvrtcDestroyProgram)> owner(
      &program, nvrtc().nvrtcDestroyProgram);

  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) flags.push_back(option.c_str());
  log_message(LogLevel::debug, "compiling\n" + source);
  const nvrtcResult result =
      nvrtc().nvrtcCompileProgram(program, static_cast<int>(flags.size()), flags.data());
  nvrtc_mark.place();  // any compilation may be the first to need one of its static objects
  if (result != NVRTC_SUCCESS) {
    fail<DeviceError>("the kernel does not compile: {}", first_error(program));
  }

  std::size_t size = 0;
  check((as_ptx ? nvrtc().nvrtcGetPTXSize : nvrtc().nvrtcGetCUBINSize)(program, &size));
  std::string image(size, '\0');
  check((as_ptx ? nvrtc().nvrtcGetPTX : nvrtc().nvrtcGetCUBIN)(program, image.data()));
  return image;
}

}  // namespace

const std::string& toolchain() {
  static const auto* const text = [] {
    const std::string templates =
        join(template_files(), "", [](const TemplateFile& file) { return std::string(file.text); });
    return new std::string(
        format("nvrtc {} templates {:016x}", nvrtc().version, fingerprint(templates)));
  }();
  return *text;
}

int compiled_architecture(int architecture) {
  const int most = architecture_cap();
  int newest = 0;
  for (const int known : nvrtc().architectures) {
    if (known <= std::min(architecture, most)) newest = std::max(newest, known);
  }
  if (newest == 0)
    fail<DeviceError>("NVRTC {} cannot compile for sm_{}", nvrtc().version,
                      std::min(architecture, most));
  return newest;
}

std::optional<std::string> find_kernel(const std::string& source, int architecture,
                                       const DiskCache& cache, Dialect dialect) {
  return cache.find(Invocation(architecture, dialect).cache_key(source));
}

Binary build_kernel(const std::string& source, int architecture, const DiskCache& cache,
                    Dialect dialect) {
  const Invocation invocation(architecture, dialect);
  const std::string key = invocation.cache_key(source);
  if (auto cached = cache.find(key)) return {std::move(*cached), false};
  Binary binary{compile(source, invocation), true};
  cache.store(key, binary.image);
  return binary;
}

}  // namespace muricea::cuda
