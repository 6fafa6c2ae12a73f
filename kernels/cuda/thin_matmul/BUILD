# The CUDA templates for matmuls of few rows.

filegroup(
    name = "thin_matmul",
    srcs = glob(["*.cuh"]),
    visibility = ["//kernels/cuda:__pkg__"],
)
