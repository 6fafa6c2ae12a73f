# Chooses the tiles of convolutions, and generates their kernels. It needs no toolkit.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "convolution",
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
