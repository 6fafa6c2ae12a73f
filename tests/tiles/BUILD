load("//bazel:rules.bzl", "muricea_library", "muricea_test")

muricea_library(
    name = "limited",
    testonly = True,
    hdrs = ["limited.h"],
    visibility = [
        "//tests/control:__pkg__",
        "//tests/ops:__pkg__",
        "//tests/random:__pkg__",
        "//tests/spatial:__pkg__",
        "//tests/transforms:__pkg__",
    ],
)

muricea_test(
    name = "tiles",
    srcs = glob(["*.cc"]),
    shard_count = 2,
    deps = [":limited"],
)
