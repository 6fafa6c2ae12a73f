# The CUDA templates for attention.

filegroup(
    name = "attention",
    srcs = glob(["*.cuh"]),
    visibility = ["//kernels/cuda:__pkg__"],
)
