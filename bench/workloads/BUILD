# The benchmark's workloads, each with its inputs and the check of its result.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "workloads",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bench:__pkg__"],
    deps = [
        "//:muricea",
        "//bench:timing",
        "//models:encoder",
        "//models:gpt",
        "//models:llama",
    ],
)
