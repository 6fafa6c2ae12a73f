# The derivatives of loops, in both modes.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "loops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//ops:__subpackages__",
        "//tests/control:__pkg__",
    ],
    deps = ["//ops/transforms"],
    alwayslink = True,
)
