load("//bazel:rules.bzl", "muricea_library")

filegroup(
    name = "public_headers",
    srcs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
)

# The sub-folders build on the public ops, and the public ops on them.
muricea_library(
    name = "declarations",
    hdrs = glob(["*.h"]),
    visibility = ["//ops/support:__pkg__"],
    deps = ["//graph"],
)

muricea_library(
    name = "ops",
    srcs = glob(["*.cc"]),
    visibility = [
        "//api:__subpackages__",
        "//compiler:__subpackages__",
        "//io:__subpackages__",
        "//nn:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//ops/arrays",
        "//ops/attention",
        "//ops/convolution",
        "//ops/einsum",
        "//ops/order",
        "//ops/primitives",
    ],
    alwayslink = True,
)
