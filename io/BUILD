load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = ["npy.h"],
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "io",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//core"],
    alwayslink = True,
)
