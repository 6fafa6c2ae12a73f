# einsum, which ops/products.h declares: its equation, the order of its products, and their nodes.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "einsum",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:__pkg__"],
    deps = ["//ops/formulas"],
    alwayslink = True,
)
