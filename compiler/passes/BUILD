# The passes that rewrite a graph, one to a file.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "passes",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/fusion",
        "//core",
        "//core/base",
        "//graph",
        "//ops",
        "//ops/support",
        "//vm",
        "//vm/ir",
    ],
)
