# The workloads of convolutional networks, with their references.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "vision",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bench:__subpackages__"],
    deps = [
        "//bench/workloads:support",
        "//models:resnet",
    ],
)
