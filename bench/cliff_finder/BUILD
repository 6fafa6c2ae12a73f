# The parts of //bench:cliffs: the programs that it draws, their data, and their bounds.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "cliff_finder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bench:__pkg__"],
    deps = [
        "//:muricea",
        "//bench:timing",
    ],
)
