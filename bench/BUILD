load("@muricea_cuda//:toolkit.bzl", "CUDA_LIBRARY_DIR", "CUDA_NVCC")
load("//bazel:rules.bzl", "COPTS", "muricea_library", "muricea_program")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__pkg__",
])

muricea_library(
    name = "timing",
    hdrs = [
        "cuda_calls.h",
        "in_parallel.h",
        "timing.h",
    ],
    visibility = [":__subpackages__"],
)

[muricea_program(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        ":timing",
        "//bench/workloads",
        "//tools/cli:command_line",
    ],
) for name in [
    "bench",
    "convolutions",
    "overheads",
    "placement_sweep",
    "soak",
]]

muricea_program(
    name = "cliffs",
    srcs = ["cliffs.cc"],
    deps = [
        ":timing",
        "//bench/cliff_finder",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "attention_errors",
    srcs = ["attention_errors.cc"],
    deps = ["//tools/cli:command_line"],
)

muricea_program(
    name = "generation",
    srcs = ["generation.cc"],
    deps = [
        ":timing",
        "//models:llama",
        "//models:llama_folder",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "gpt_losses",
    srcs = ["gpt_losses.cc"],
    deps = [
        "//models:gpt",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "growth",
    srcs = ["growth.cc"],
)

# It runs only on the kind of processor that built it.
cc_binary(
    name = "hand_loops",
    srcs = ["hand_loops.cc"],
    copts = COPTS + [
        "-fopenmp",
        "-march=native",
        "-mprefer-vector-width=512",
        "-Wno-ignored-attributes",
        "-Wno-maybe-uninitialized",
    ],
    linkopts = ["-fopenmp"],
    tags = ["manual"],
    deps = [
        ":timing",
        "//bench/workloads",
        "//kernels/cpu:vector_math",
        "//tools/cli:command_line",
    ],
)

# The rest need the toolkit, so they are built only when asked for.
[muricea_program(
    name = name,
    srcs = [name + ".cc"],
    linkopts = [
        "-L%s" % CUDA_LIBRARY_DIR,
        "-Wl,-rpath,%s" % CUDA_LIBRARY_DIR,
        "-lcublas",
    ],
    tags = ["manual"],
    deps = [
        ":timing",
        "//bench/workloads",
        "//tools/cli:command_line",
        "@muricea_cuda//:runtime",
    ],
) for name in [
    "host_memory",
    "product_sweep",
]]

genrule(
    name = "cub_peer",
    srcs = [
        "cub.cu",
        "timing.h",
    ],
    outs = ["cub"],
    cmd = "%s -ccbin $$(command -v g++) -std=c++20 -O2 -arch=all-major $(location cub.cu) -o $@" % CUDA_NVCC,
    executable = True,
    tags = [
        "manual",
        "no-sandbox",
    ],
)
