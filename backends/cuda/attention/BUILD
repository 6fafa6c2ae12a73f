# Plans the launches of attention. It needs no toolkit.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cuda:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//backends/cuda/codegen",
        "//core/base",
        "//kernels/cuda",
        "//vm",
        "//vm/ir",
    ],
)
