# Chooses the layout of the values between convolutions.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "layout",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/fusion",
        "//graph",
        "//ops",
    ],
)
