# The workloads of attention and of language models, with their references.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "transformers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bench/workloads:__pkg__"],
    deps = [
        "//bench/workloads:support",
        "//models:encoder",
        "//models:gpt",
        "//models:llama",
    ],
)
