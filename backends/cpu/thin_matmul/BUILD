# The product of a few rows and one matrix of weights, which are computed as they are read.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "thin_matmul",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cpu:__pkg__"],
    deps = [
        "//backends/cpu/interpreter",
        "//backends/cpu/jit",
        "//backends/cpu/matmul",
        "//core",
        "//core/base",
        "//core/system",
        "//kernels/cpu",
        "//vm",
        "//vm/ir",
    ],
)
