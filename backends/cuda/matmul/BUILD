# The ways to run a matmul on a GPU, and how one is chosen and tuned. It needs no toolkit.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "matmul",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cuda:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cuda/codegen",
        "//backends/cuda/jit",
        "//core/base",
        "//core/options",
        "//kernels/cuda",
        "//vm",
        "//vm/ir",
    ],
)
