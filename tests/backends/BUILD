load("//bazel:rules.bzl", "if_cuda", "muricea_test")

NEED_THE_TOOLKIT = [
    "library_call_test.cc",
    "nvrtc_test.cc",
    "matmuls_test.cc",
    "thin_matmul_test.cc",
]

muricea_test(
    name = "backends",
    srcs = glob(
        ["*.cc"],
        exclude = NEED_THE_TOOLKIT,
    ) + if_cuda(NEED_THE_TOOLKIT),
    data = ["//docs:pages"],
    shard_count = 2,
    deps = [
        "//backends/cuda/attention",
        "//backends/cuda/codegen",
        "//backends/cuda/convolution",
        "//backends/cuda/jit",
        "//backends/cuda/matmul",
        "//backends/cuda/thin_matmul",
    ],
)
