# The vector loops of convolution: the loader of patches, and the depthwise stencils.

load("//bazel:rules.bzl", "muricea_library")
load("//kernels/cpu:instruction_set.bzl", "for_each_instruction_set")

muricea_library(
    name = "table",
    hdrs = ["loops.h"],
    deps = ["//kernels/cpu/strips:table"],
)

for_each_instruction_set(
    name = "instruction_sets",
    srcs = ["loops.cc"],
    # These sums are those of a matmul, and so may use fused multiply-adds.
    copts = ["-ffp-contract=fast"],
    table = "convolution",
    deps = [
        ":table",
        "//kernels/cpu:loops",
    ],
)

muricea_library(
    name = "convolution",
    srcs = ["choose.cc"],
    visibility = ["//backends/cpu:__subpackages__"],
    deps = [
        ":instruction_sets",
        ":table",
    ],
)
