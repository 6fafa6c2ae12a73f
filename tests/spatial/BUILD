load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "spatial",
    srcs = glob(["*.cc"]),
    deps = ["//tests/tiles:limited"],
)
