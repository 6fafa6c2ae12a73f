# What every builder and rule uses: checks, promotion, and applying a record.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "support",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler/passes:__pkg__",
        "//ops:__subpackages__",
    ],
    deps = ["//ops:declarations"],
    alwayslink = True,
)
