load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = glob(
        ["*.h"],
        exclude = ["support.h"],
    ),
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "nn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//nn:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//graph",
        "//ops",
    ],
    alwayslink = True,
)
