# The CPU's kernels for a convolution and its two gradients.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "convolution",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cpu:__pkg__"],
    deps = [
        "//backends/cpu/matmul",
        "//core",
        "//core/system",
        "//kernels/cpu",
        "//kernels/cpu/convolution",
        "//kernels/cpu/strips",
        "//vm",
        "//vm/ir",
    ],
)
