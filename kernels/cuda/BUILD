load("//bazel:embed.bzl", "embed")
load("//bazel:rules.bzl", "muricea_library")

embed(
    name = "embedded",
    srcs = glob(["*.cuh"]),
    out = "embedded.inc",
)

muricea_library(
    name = "cuda",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]) + ["embedded.inc"],
    visibility = [
        "//backends/cuda:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//core"],
)
