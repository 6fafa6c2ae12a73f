load("//bazel:rules.bzl", "muricea_program")

package(default_visibility = ["//tests:__subpackages__"])

muricea_program(
    name = "tune",
    srcs = ["tune.cc"],
    deps = [
        "//examples:command_line",
        "//examples:reporting",
        "//examples:trial_table",
    ],
)
