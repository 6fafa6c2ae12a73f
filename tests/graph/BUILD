load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "graph",
    srcs = glob(["*.cc"]),
)
