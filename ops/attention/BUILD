# Attention as one op: its records, their expansions, and the change that it makes to its scores.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:__subpackages__"],
    deps = ["//ops/formulas"],
    alwayslink = True,
)
