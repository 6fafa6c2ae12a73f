# The templates that work along whole lines: cumulative ops, sorting and selection.

filegroup(
    name = "lines",
    srcs = glob(["*.cuh"]),
    visibility = ["//kernels/cuda:__pkg__"],
)
