# Reorders and merges the instructions of a program that has been lowered.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "scheduling",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/lowering",
        "//core/base",
        "//vm/ir",
    ],
)
