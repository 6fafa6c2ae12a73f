load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "vm",
    srcs = glob(["*.cc"]),
)
