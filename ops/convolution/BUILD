# Convolution and its two gradients as one record, and their expansions.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "convolution",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//ops:__subpackages__",
    ],
    deps = ["//ops/formulas"],
    alwayslink = True,
)
