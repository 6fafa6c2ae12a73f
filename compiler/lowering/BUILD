# Turns fused groups of nodes into instructions.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "lowering",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/attention",
        "//compiler/fusion",
        "//compiler/passes",
        "//core/base",
        "//graph",
        "//vm/ir",
    ],
)
