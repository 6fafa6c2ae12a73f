# The parts of the CPU's matmul kernels: their tiles, their epilogues, and batches of small matrices.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "matmul",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cpu:__subpackages__"],
    deps = [
        "//backends/cpu/interpreter",
        "//core",
        "//core/system",
        "//kernels/cpu",
        "//kernels/cpu/strips",
        "//vm",
        "//vm/ir",
    ],
)
