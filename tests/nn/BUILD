load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "nn",
    srcs = glob(["*.cc"]),
    data = ["pytorch_values.safetensors"],
)
