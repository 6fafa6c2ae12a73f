# Runs a fused kernel as calls of vector loops, one cache-sized block at a time.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "interpreter",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cpu:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cpu/jit",
        "//core",
        "//core/base",
        "//kernels/cpu",
        "//vm",
        "//vm/ir",
    ],
)
