load("//bazel:rules.bzl", "COPTS", "muricea_program")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__pkg__",
])

cc_library(
    name = "workloads",
    srcs = [
        "counts.cc",
        "data.cc",
        "formula.cc",
        "reference_network.cc",
        "simulations.cc",
        "training.cc",
        "workloads.cc",
    ],
    hdrs = [
        "counts.h",
        "data.h",
        "formula.h",
        "reference_network.h",
        "simulations.h",
        "training.h",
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
