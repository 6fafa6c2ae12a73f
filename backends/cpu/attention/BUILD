# Attention and its gradient, one cache-sized tile of scores at a time.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cpu:__pkg__"],
    deps = [
        "//backends/cpu/interpreter",
        "//core",
        "//core/system",
        "//kernels/cpu",
        "//vm",
        "//vm/ir",
    ],
)
