load("//bazel:rules.bzl", "COPTS", "muricea_program")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__pkg__",
])

cc_library(
    name = "workloads",
    srcs = [
        "data.cc",
        "workloads.cc",
    ],
    hdrs = [
        "data.h",
        "workloads.h",
    ],
    copts = COPTS,
    include_prefix = "muricea/bench",
    deps = ["//:muricea"],
)

muricea_program(
    name = "bench",
    srcs = ["bench.cc"],
    deps = [
        ":workloads",
        "//examples:command_line",
    ],
)
