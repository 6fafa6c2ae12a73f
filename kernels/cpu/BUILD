load("//bazel:rules.bzl", "muricea_library")
load(":instruction_set.bzl", "instruction_set")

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
    deps = [
        ":kernel_set",
        ":vector_math",
        "@muricea_conda//:eigen",
    ],
)

instruction_set(name = "baseline")

instruction_set(
    name = "avx2",
    copts = [
        "-mavx2",
        "-mf16c",
        "-mfma",
    ],
    target_compatible_with = ["@platforms//cpu:x86_64"],
)

instruction_set(
    name = "avx512",
    copts = [
        "-mavx512bw",
        "-mavx512dq",
        "-mavx512f",
        "-mavx512vl",
        "-mf16c",
        "-mfma",
        "-mprefer-vector-width=512",
        # GCC 12 takes its own intrinsics' undefined operands for ours.
        "-Wno-maybe-uninitialized",
        "-Wno-uninitialized",
    ],
    target_compatible_with = ["@platforms//cpu:x86_64"],
)

cc_library(
    name = "instruction_sets",
    srcs = [":baseline"] + select({
        "//bazel:x86_64": [
            ":avx2",
            ":avx512",
        ],
        "//conditions:default": [],
    }),
    linkstatic = True,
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
    ],
)
