# Compiles simple elementwise ops, and sums of their products, to loops of x86-64 vector instructions.

load("//bazel:rules.bzl", "muricea_library")

muricea_library(
    name = "jit",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@muricea_conda//:xbyak"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//core/base",
        "//core/operations",
    ],
)
