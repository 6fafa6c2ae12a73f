# The parts of //bench:cliffs: the programs that it draws, their data, and their bounds.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "cliff_finder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # The loop that measures the peak rate needs its multiplies and adds fused.
    copts = ["-ffp-contract=fast"],
    visibility = ["//bench:__pkg__"],
    deps = [
        "//:muricea",
        "//bench:timing",
    ],
)
