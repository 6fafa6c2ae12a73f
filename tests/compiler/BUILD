load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "compiler",
    srcs = glob(["*.cc"]),
    shard_count = 2,
)
