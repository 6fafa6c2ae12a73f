load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "transforms",
    srcs = glob(["*_test.cc"]),
    shard_count = 2,
    deps = ["//tests/tiles:limited"],
)
