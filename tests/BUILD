SUITES = [
    "api",
    "backends",
    "compiler",
    "control",
    "core",
    "faults",
    "graph",
    "interop",
    "io",
    "nn",
    "ops",
    "random",
    "spatial",
    "tiles",
    "transforms",
    "vm",
]

# Every suite in one program, for a GPU host that has no Bazel: see tools/bundle.
cc_binary(
    name = "all_tests",
    testonly = True,
    tags = ["manual"],
    deps = ["//tests/%s:%s_cases" % (suite, suite) for suite in SUITES] + [
        "//tests/programs:fashion_mnist_cases",
    ],
)
