# Runs loops and branches: from the host, or within a recording.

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
        "//core/base",
        "//vm",
        "//vm/ir",
    ],
)
