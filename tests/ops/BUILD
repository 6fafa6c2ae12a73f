load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "ops",
    srcs = glob(["*.cc"]),
    shard_count = 2,
    deps = ["//tests/tiles:limited"],
)
