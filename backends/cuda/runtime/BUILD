# One GPU at run time: its context, memory, copies, modules and CUDA Graphs.

load("//bazel:rules.bzl", "if_cuda", "muricea_library")

muricea_library(
    name = "runtime",
    srcs = if_cuda(glob(["*.cc"])),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cuda:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cuda/codegen",
        "//backends/cuda/jit",
        "//backends/cuda/speed",
        "//core",
        "//core/base",
        "//core/system",
        "//kernels/cuda",
        "//vm",
    ] + if_cuda(["@muricea_cuda//:runtime"]),
)
