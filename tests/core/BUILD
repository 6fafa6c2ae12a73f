load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "core",
    srcs = glob(["*.cc"]),
)
