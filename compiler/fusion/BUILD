# Decides which nodes are computed by one kernel.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "fusion",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core/base",
        "//graph",
        "//ops/convolution",
        "//vm/ir",
    ],
)
