# Turns a Program into a Plan: devices, kernels, transfers and memory.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "planning",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//compiler:__subpackages__",
        "//gemm:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/out_of_core",
        "//core/base",
        "//core/options",
        "//vm",
        "//vm/ir",
        "//vm/loops",
        "//vm/out_of_core",
    ],
)
