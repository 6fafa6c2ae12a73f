load("//bazel:rules.bzl", "muricea_library")
load(":instruction_set.bzl", "for_each_instruction_set")

muricea_library(
    name = "kernel_set",
    hdrs = [
        "kernel_set.h",
        "prefetcher.h",
        "scans.h",
        "scatters.h",
    ],
    visibility = ["//kernels/cpu:__subpackages__"],
    deps = [
        "//core",
        "//core/base",
        "//core/operations",
    ],
)

muricea_library(
    name = "vector_math",
    hdrs = ["vector_math.h"],
    visibility = ["//bench:__pkg__"],
    deps = ["@muricea_conda//:eigen"],
)

muricea_library(
    name = "loops",
    hdrs = [
        "conversions.h",
        "forms.h",
        "lanes.h",
        "lookups.h",
        "map_loops.h",
        "reducers.h",
        "scalar_math.h",
        "transposes.h",
    ],
    visibility = ["//kernels/cpu:__subpackages__"],
    deps = [
        ":kernel_set",
        ":vector_math",
        "@muricea_conda//:eigen",
    ],
)

for_each_instruction_set(
    name = "instruction_sets",
    srcs = [
        "bins.cc",
        "elementwise.cc",
        "entry.cc",
        "gemm.cc",
        "moves.cc",
        "networks.cc",
        "pair_gemm.cc",
        "pairs.cc",
        "patterns.cc",
        "random.cc",
        "real_gemm.cc",
        "reductions.cc",
        "scans.cc",
        "scatters.cc",
        "softmax.cc",
    ],
    table = "kernels",
    deps = [
        ":loops",
        "//kernels/cpu/strips:table",
    ],
)

muricea_library(
    name = "cpu",
    srcs = ["choose.cc"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":instruction_sets",
        ":kernel_set",
        "//kernels/cpu/strips",
    ],
)
