# Networks that both the examples and the benchmarks run, written with the public API alone.

load("//bazel:rules.bzl", "muricea_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//examples:__subpackages__",
    "//tests:__subpackages__",
])

muricea_library(
    name = "encoder",
    srcs = ["encoder.cc"],
    hdrs = ["encoder.h"],
    deps = ["//:muricea"],
)

muricea_library(
    name = "gpt",
    srcs = ["gpt.cc"],
    hdrs = ["gpt.h"],
    deps = ["//:muricea"],
)

muricea_library(
    name = "llama",
    srcs = [
        "generator.cc",
        "llama.cc",
    ],
    hdrs = [
        "generator.h",
        "llama.h",
    ],
    deps = ["//:muricea"],
)

muricea_library(
    name = "llama_folder",
    srcs = ["llama_folder.cc"],
    hdrs = ["llama_folder.h"],
    deps = [
        ":llama",
        "//models/text",
    ],
)

muricea_library(
    name = "resnet",
    srcs = ["resnet.cc"],
    hdrs = ["resnet.h"],
    deps = ["//:muricea"],
)
