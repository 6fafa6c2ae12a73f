# The passes that keep computed weights, such as quantised ones, from being computed whole.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "weights",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler:__pkg__"],
    deps = [
        "//compiler/fusion",
        "//graph",
        "//ops",
        "//vm/ir",
    ],
)
