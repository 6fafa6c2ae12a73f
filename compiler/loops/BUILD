# The graph passes that rewrite loops.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "loops",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//graph",
        "//ops",
    ],
)
