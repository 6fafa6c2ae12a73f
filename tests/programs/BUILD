load("//bazel:rules.bzl", "muricea_test")

# Of this folder, only this one is run on a GPU host too.
muricea_test(
    name = "fashion_mnist",
    srcs = ["fashion_mnist_test.cc"],
    data = ["//examples:nearest"],
    tags = ["unsanitized"],
)

muricea_test(
    name = "programs",
    srcs = glob(
        ["*.cc"],
        exclude = ["fashion_mnist_test.cc"],
    ),
    data = [
        "embed_lines.txt",
        "embed_vectors.npy",
        "//:MODULE.bazel",
        "//:README.md",
        "//:package",
        "//bazel:environment.sh",
        "//bench",
        "//examples:custom_op",
        "//examples:embed",
        "//examples:greeks",
        "//examples:image_stats",
        "//examples:matmul",
        "//examples:nearest",
        "//examples:out_of_core",
        "//examples:quickstart",
        "//examples:quickstart.cc",
        "//examples:reaction_diffusion",
        "//examples:train",
        "//examples:train_gpt",
        "//examples:transfers",
        "//tools:info",
        "//tools:run",
        "//tools:tune",
    ],
    tags = ["unsanitized"],
    deps = [
        "@muricea_conda//:jpeg",
        "@muricea_conda//:png",
    ],
)
