load("//bazel:rules.bzl", "if_cuda", "muricea_test")

muricea_test(
    name = "backends",
    srcs = glob(
        ["*.cc"],
        exclude = ["nvrtc_test.cc"],
    ) + if_cuda(["nvrtc_test.cc"]),
    shard_count = 2,
    deps = ["//backends/cuda:codegen"],
)
