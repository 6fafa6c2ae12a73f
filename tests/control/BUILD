load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "control",
    srcs = glob(["*.cc"]),
    deps = ["//ops/transforms/loops"],
)
