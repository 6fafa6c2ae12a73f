# Turns attention into calls that read and write through views.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler/fusion",
        "//compiler/passes",
        "//graph",
        "//ops",
        "//vm/ir",
    ],
)
