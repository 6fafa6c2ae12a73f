# The CUDA templates for convolutions.

filegroup(
    name = "convolution",
    srcs = glob(["*.cuh"]),
    visibility = ["//kernels/cuda:__pkg__"],
)
