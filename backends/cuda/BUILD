load("@muricea_cuda//:toolkit.bzl", "CUDA_SUMMARY")
load("//bazel:announce.bzl", "announcement")
load("//bazel:rules.bzl", "if_cuda", "muricea_library")

muricea_library(
    name = "cuda",
    srcs = if_cuda(
        glob(
            ["*.cc"],
            exclude = ["absent.cc"],
        ),
        without = ["absent.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__subpackages__",
        "//gemm:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":kind_of_build",
        "//backends/cuda/speed",
        "//core/base",
        "//core/options",
        "//core/system",
        "//vm",
        "//vm/ir",
    ] + if_cuda([
        "//backends/cuda/attention",
        "//backends/cuda/codegen",
        "//backends/cuda/convolution",
        "//backends/cuda/jit",
        "//backends/cuda/libraries",
        "//backends/cuda/lines",
        "//backends/cuda/matmul",
        "//backends/cuda/runtime",
        "//backends/cuda/thin_matmul",
        "@muricea_cuda//:runtime",
    ]),
    alwayslink = True,
)

announcement(
    name = "kind_of_build",
    text = select({
        "//bazel:cuda_off": "Muricea is built CPU-only, as was asked for.",
        "//conditions:default": CUDA_SUMMARY,
    }),
)
