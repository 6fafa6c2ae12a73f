# The innermost loop of every matmul and convolution of floats: a few rows times a block.

load("//bazel:rules.bzl", "muricea_library")
load("//kernels/cpu:instruction_set.bzl", "for_each_instruction_set")

muricea_library(
    name = "table",
    hdrs = [
        "prefetch_list.h",
        "strips.h",
    ],
    visibility = ["//kernels/cpu:__subpackages__"],
)

for_each_instruction_set(
    name = "instruction_sets",
    srcs = ["strips.cc"],
    # These sums are those of a matmul, and so may use fused multiply-adds.
    copts = ["-ffp-contract=fast"],
    table = "strips",
    deps = [
        ":table",
        "//kernels/cpu:loops",
    ],
)

muricea_library(
    name = "strips",
    srcs = ["choose.cc"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//kernels/cpu:__subpackages__",
    ],
    deps = [
        ":instruction_sets",
        ":table",
    ],
)
