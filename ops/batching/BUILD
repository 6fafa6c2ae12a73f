# vmap, and the Jacobians that are built with it.

load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = ["vmap.h"],
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "batching",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//ops:__pkg__",
        "//ops/primitives:__pkg__",
    ],
    deps = ["//ops/transforms/loops"],
    alwayslink = True,
)
