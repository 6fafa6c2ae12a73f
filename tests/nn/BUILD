load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "nn",
    srcs = glob(["*.cc"]),
    data = glob(["*.safetensors"]),
    deps = ["//models:gpt"],
)
