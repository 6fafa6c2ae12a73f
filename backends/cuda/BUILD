load("@muricea_cuda//:toolkit.bzl", "CUDA_LIBRARY_DIR")
load("//bazel:rules.bzl", "if_cuda", "muricea_library")

package(default_visibility = ["//tests:__subpackages__"])

# What needs no toolkit.
muricea_library(
    name = "codegen",
    srcs = [
        "arguments.cc",
        "batches.cc",
        "chain_launches.cc",
        "disk_cache.cc",
        "line_launches.cc",
        "pairs.cc",
        "passes_body.cc",
        "product_choice.cc",
        "product_launches.cc",
        "source.cc",
        "step_source.cc",
        "sweep_body.cc",
        "sweep_tiling.cc",
        "tail.cc",
        "tiling.cc",
        "traffic.cc",
    ],
    hdrs = [
        "arguments.h",
        "batches.h",
        "bodies.h",
        "chain_launches.h",
        "code.h",
        "disk_cache.h",
        "line_launches.h",
        "pairs.h",
        "product_choice.h",
        "product_launches.h",
        "source.h",
        "step_source.h",
        "sweep_tiling.h",
        "tail.h",
        "tiling.h",
        "traffic.h",
    ],
    deps = [
        "//kernels/cuda",
        "//vm",
    ],
)

muricea_library(
    name = "cuda",
    srcs = ["costs.cc"] + if_cuda(
        [
            "backend.cc",
            "blas.cc",
            "context.cc",
            "custom_kernel.cc",
            "fused_kernel.cc",
            "graph.cc",
            "line_kernel.cc",
            "memory.cc",
            "modules.cc",
            "nvrtc.cc",
            "product_kernel.cc",
            "queue.cc",
            "shared_library.cc",
        ],
        without = ["absent.cc"],
    ),
    hdrs = [
        "backend.h",
        "costs.h",
    ] + if_cuda([
        "blas.h",
        "context.h",
        "custom_kernel.h",
        "fused_kernel.h",
        "graph.h",
        "line_kernel.h",
        "memory.h",
        "modules.h",
        "nvrtc.h",
        "product_kernel.h",
        "queue.h",
        "shared_library.h",
    ]),
    local_defines = ['MURICEA_CUDA_LIBRARY_DIR=\\"%s\\"' % CUDA_LIBRARY_DIR],
    visibility = [
        "//api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//vm"] + if_cuda([
        ":codegen",
        "@muricea_cuda//:runtime",
    ]),
)
