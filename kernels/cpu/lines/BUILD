# The loops that work along whole lines: sorting and selection. They are bound by
# memory and by latency, so one build serves every instruction set.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "lines",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = [
        "-ftree-vectorize",
        "-fvect-cost-model=dynamic",
    ],
    visibility = ["//backends/cpu:__pkg__"],
    deps = [
        "//core",
        "//core/operations",
        "//core/system",
        "//kernels/cpu:kernel_set",
    ],
)
