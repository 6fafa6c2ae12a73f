load("//bazel:rules.bzl", "muricea_program")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__pkg__",
])

exports_files(["quickstart.cc"])

muricea_program(
    name = "quickstart",
    srcs = ["quickstart.cc"],
)

muricea_program(
    name = "custom_op",
    srcs = ["custom_op.cc"],
)

muricea_program(
    name = "nearest",
    srcs = ["nearest.cc"],
    deps = [
        "//examples/support:fashion_mnist",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "greeks",
    srcs = ["greeks.cc"],
    deps = ["//tools/cli:command_line"],
)

muricea_program(
    name = "train",
    srcs = ["train.cc"],
    deps = ["//examples/support:training"],
)

muricea_program(
    name = "train_gpt",
    srcs = ["train_gpt.cc"],
    deps = [
        "//examples/support:loss_curve",
        "//models:gpt",
        "//tools/cli:command_line",
        "//tools/cli:progress_bar",
    ],
)

muricea_program(
    name = "train_mpi",
    srcs = ["train_mpi.cc"],
    deps = [
        "//distributed",
        "//examples/support:training",
    ],
)

muricea_program(
    name = "embed",
    srcs = ["embed.cc"],
    deps = [
        "//examples/support:text",
        "//models:encoder",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "generate",
    srcs = ["generate.cc"],
    deps = [
        "//examples/support:text",
        "//models:llama",
        "//models:llama_folder",
        "//models/text",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "reaction_diffusion",
    srcs = ["reaction_diffusion.cc"],
    deps = [
        "//examples/support:image",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "image_stats",
    srcs = ["image_stats.cc"],
    deps = [
        "//examples/support:image",
        "//tools/cli:command_line",
    ],
)

muricea_program(
    name = "matmul",
    srcs = ["matmul.cc"],
    deps = [
        "//tools/cli:command_line",
        "//tools/cli:trial_table",
    ],
)

muricea_program(
    name = "out_of_core",
    srcs = ["out_of_core.cc"],
    deps = [
        "//tools/cli:command_line",
        "//tools/cli:progress_bar",
    ],
)

muricea_program(
    name = "transfers",
    srcs = ["transfers.cc"],
    deps = ["//tools/cli:command_line"],
)
