load("//bazel:rules.bzl", "muricea_test")

muricea_test(
    name = "spatial",
    srcs = glob(["*.cc"]),
    data = ["resnet_logits.npy"],
    deps = [
        "//models:resnet",
        "//tests/tiles:limited",
    ],
)
