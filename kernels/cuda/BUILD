load("//bazel:embed.bzl", "embed")
load("//bazel:rules.bzl", "muricea_library")

embed(
    name = "embedded",
    srcs = glob(["*.cuh"]) + [
        "//kernels/cuda/attention",
        "//kernels/cuda/base",
        "//kernels/cuda/convolution",
        "//kernels/cuda/lines",
        "//kernels/cuda/matmul",
        "//kernels/cuda/scatter",
        "//kernels/cuda/thin_matmul",
    ],
    out = "embedded.inc",
)

muricea_library(
    name = "cuda",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]) + ["embedded.inc"],
    visibility = [
        "//backends/cuda:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//core",
        "//core/base",
        "//core/operations",
    ],
)
