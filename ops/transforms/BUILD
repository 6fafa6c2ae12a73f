# The machinery of derivatives in both modes, and of recompute.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "transforms",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//ops:__subpackages__"],
    deps = [
        "//ops/attention",
        "//ops/formulas",
    ],
    alwayslink = True,
)
