load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = [
        "creation.h",
        "custom.h",
        "elementwise.h",
        "gradients.h",
        "histograms.h",
        "indexing.h",
        "loops.h",
        "neighbours.h",
        "products.h",
        "random.h",
        "reductions.h",
        "scans.h",
        "shapes.h",
        "windows.h",
    ],
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "ops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//compiler:__pkg__",
        "//io:__pkg__",
        "//nn:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//graph"],
    alwayslink = True,
)
