# The CUDA templates of scatters and histograms.

filegroup(
    name = "scatter",
    srcs = glob(["*.cuh"]),
    visibility = ["//kernels/cuda:__pkg__"],
)
