# Compiles a graph to a Program. compile.cc lists the passes in order.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "compiler",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//compiler/attention",
        "//compiler/fusion",
        "//compiler/layout",
        "//compiler/loops",
        "//compiler/lowering",
        "//compiler/passes",
        "//compiler/planning",
        "//compiler/scheduling",
        "//compiler/weights",
        "//graph",
        "//ops",
        "//ops/convolution",
        "//vm",
        "//vm/run",
    ],
)
