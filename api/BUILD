load("//bazel:rules.bzl", "muricea_library")
load("//bazel:version.bzl", "VERSION")

filegroup(
    name = "public_headers",
    srcs = [
        "about.h",
        "devices.h",
        "dlpack.h",
        "jit.h",
        "machine.h",
        "options.h",
        "pinned.h",
        "tuning.h",
    ],
    visibility = ["//:__pkg__"],
)

UMBRELLAS = [
    "eigen.h",
    "muricea.h",
]

filegroup(
    name = "umbrellas",
    srcs = UMBRELLAS,
    visibility = ["//:__pkg__"],
)

# The headers that are included without their folder.
cc_library(
    name = "umbrella",
    hdrs = UMBRELLAS,
    include_prefix = "muricea",
    strip_include_prefix = "/api",
    visibility = ["//:__pkg__"],
)

muricea_library(
    name = "api",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = UMBRELLAS,
    ),
    implementation_deps = ["@muricea_conda//:dlpack"],
    local_defines = ['MURICEA_VERSION=\\"%s\\"' % VERSION],
    visibility = [
        "//:__pkg__",
        "//gemm:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":umbrella",
        "//api/reports",
        "//backends/cpu",
        "//backends/cuda",
        "//compiler",
        "//compiler/lowering",
        "//compiler/planning",
        "//core",
        "//core/base",
        "//core/options",
        "//graph",
        "//io",
        "//nn",
        "//nn/optimizers",
        "//nn/spatial",
        "//ops",
        "//vm",
        "//vm/ir",
        "//vm/run",
    ],
    alwayslink = True,
)
