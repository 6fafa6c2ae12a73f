# The data sets, file formats and training loop that the examples use.

load("//bazel:rules.bzl", "muricea_library")

package(default_visibility = [
    "//examples:__pkg__",
    "//tests:__subpackages__",
])

muricea_library(
    name = "fashion_mnist",
    srcs = ["fashion_mnist.cc"],
    hdrs = ["fashion_mnist.h"],
    deps = [
        "//:muricea",
        "@muricea_conda//:zlib",
    ],
)

muricea_library(
    name = "image",
    srcs = ["image.cc"],
    hdrs = ["image.h"],
    deps = [
        "//:muricea",
        "@muricea_conda//:jpeg",
        "@muricea_conda//:png",
    ],
)

muricea_library(
    name = "text",
    srcs = [
        "text_file.cc",
        "word_pieces.cc",
    ],
    hdrs = [
        "text_file.h",
        "word_pieces.h",
    ],
    deps = [
        "//:muricea",
        "@muricea_conda//:utf8proc",
    ],
)

muricea_library(
    name = "loss_curve",
    srcs = ["loss_curve.cc"],
    hdrs = ["loss_curve.h"],
)

muricea_library(
    name = "training",
    srcs = ["training.cc"],
    hdrs = ["training.h"],
    deps = [
        ":fashion_mnist",
        ":loss_curve",
        "//:muricea",
        "//tools/cli:command_line",
        "//tools/cli:progress_bar",
    ],
)
