# The rules of the records in graph/intrinsics.h.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "primitives",
    srcs = glob(["*.cc"]),
    visibility = ["//ops:__pkg__"],
    deps = [
        "//ops/batching",
        "//ops/convolution",
    ],
    alwayslink = True,
)
