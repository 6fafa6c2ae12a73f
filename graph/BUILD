load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = [
        "derivative.h",
        "expr.h",
        "graph.h",
        "variable.h",
    ],
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "graph",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//compiler:__pkg__",
        "//ops:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//core"],
    alwayslink = True,
)
