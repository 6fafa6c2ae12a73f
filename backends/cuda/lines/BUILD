# Plans the launches of cumulative ops, sorts and selections. It needs no toolkit.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "lines",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cuda:__pkg__"],
    deps = [
        "//backends/cuda/codegen",
        "//core/base",
        "//vm/ir",
    ],
    alwayslink = True,
)
