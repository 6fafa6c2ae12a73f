# Sorting and selection, and the ops that are built on them.

load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "order",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:__pkg__"],
    deps = ["//ops/formulas"],
    alwayslink = True,
)
