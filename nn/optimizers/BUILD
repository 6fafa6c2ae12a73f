# Optimisers, gradient clipping and schedules for the learning rate.

load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = [
        "optimizers.h",
        "schedules.h",
    ],
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "optimizers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//api:__pkg__"],
    deps = [
        "//core/base",
        "//graph",
        "//nn",
        "//ops",
    ],
    alwayslink = True,
)
