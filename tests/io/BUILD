load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "io",
    srcs = glob(["*.cc"]),
    data = ["interchange.py"],
)
