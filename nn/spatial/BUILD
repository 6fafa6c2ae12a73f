# Layers over the spatial axes of [batch, channels, spatial…]: convolution, pooling and resampling.

load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "spatial",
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
