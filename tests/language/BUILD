# Language models, their tokenizers and their chat templates, against those of transformers.

load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "language",
    srcs = glob(["*.cc"]),
    data = [
        "smollm2_replies.json",
        "text_references.py",
        "//examples:generate",
    ] + glob(["tiny_models/**"]),
    tags = ["unsanitized"],
    deps = [
        "//models:llama",
        "//models:llama_folder",
        "//models/text",
    ],
)
