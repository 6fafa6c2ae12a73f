load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    visibility = [
        "//api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//kernels/cpu",
        "//vm",
    ],
)
