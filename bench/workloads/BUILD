# The benchmark's workloads, each with its inputs and the check of its result.

load("//bazel:rules.bzl", "muricea_library")

# What the sub-folders build on too.
SUPPORT = [
    "data.cc",
    "science.cc",
]

muricea_library(
    name = "support",
    srcs = SUPPORT,
    hdrs = [
        "data.h",
        "science.h",
        "workloads.h",
    ],
    visibility = [":__subpackages__"],
    deps = [
        "//:muricea",
        "//bench:timing",
    ],
)

muricea_library(
    name = "workloads",
    srcs = glob(
        ["*.cc"],
        exclude = SUPPORT,
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//bench:__pkg__"],
    deps = [
        ":support",
        "//bench/workloads/transformers",
        "//bench/workloads/vision",
    ],
)
