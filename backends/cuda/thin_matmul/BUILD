# Generates the kernel for matmuls of few rows, and shares out its work. It needs no toolkit.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "thin_matmul",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cuda:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cuda/codegen",
        "//backends/cuda/matmul",
        "//core/base",
        "//vm",
        "//vm/ir",
    ],
)
