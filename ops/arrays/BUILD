# Ops that rearrange elements or their bits, built from the primitive views. ops/shapes.h and
# ops/elementwise.h declare them.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "arrays",
    srcs = glob(["*.cc"]),
    visibility = ["//ops:__pkg__"],
    deps = ["//ops/formulas"],
    alwayslink = True,
)
