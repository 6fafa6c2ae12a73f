# The CPU backend, with a kernel for each kind of instruction.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@muricea_conda//:eigen"],
    linkopts = ["-pthread"],
    visibility = [
        "//api:__subpackages__",
        "//gemm:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cpu/attention",
        "//backends/cpu/convolution",
        "//backends/cpu/interpreter",
        "//backends/cpu/matmul",
        "//backends/cpu/thin_matmul",
        "//core",
        "//core/base",
        "//core/system",
        "//kernels/cpu",
        "//kernels/cpu/lines",
        "//kernels/cpu/strips",
        "//vm",
        "//vm/ir",
    ],
    alwayslink = True,
)
