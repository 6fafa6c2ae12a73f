load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "transforms",
    srcs = glob(["*_test.cc"]),
    deps = ["//tests/tiles:limited"],
)
