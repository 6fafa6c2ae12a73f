load("//bazel:package.bzl", "package_archive")

package_group(
    name = "internal",
    packages = ["//..."],
)

exports_files([
    "MODULE.bazel",
    "README.md",
])

filegroup(
    name = "public_headers",
    srcs = [
        "//api:public_headers",
        "//core:public_headers",
        "//core/base:public_headers",
        "//core/options:public_headers",
        "//gemm:public_headers",
        "//graph:public_headers",
        "//io:public_headers",
        "//io/graph:public_headers",
        "//io/numpy:public_headers",
        "//nn:public_headers",
        "//nn/optimizers:public_headers",
        "//nn/spatial:public_headers",
        "//ops:public_headers",
        "//ops/batching:public_headers",
        "//ops/order:public_headers",
    ],
)

cc_binary(
    name = "libmuricea.so",
    additional_linker_inputs = ["//bazel:exports.map"],
    linkopts = [
        "-Wl,--version-script=$(location //bazel:exports.map)",
        "-Wl,-soname,libmuricea.so",
        "-Wl,--no-undefined",
        # Its worker threads and exit handlers outlive any dlclose.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//tools:__pkg__"],
    deps = [
        "//api",
        "//gemm",
        "//io/graph",
        "//io/numpy",
    ],
)

# The one public target: the shared library, and of the headers only the public ones.
cc_library(
    name = "muricea",
    srcs = [":libmuricea.so"],
    hdrs = [":public_headers"],
    include_prefix = "muricea",
    visibility = ["//visibility:public"],
    deps = ["//api:umbrella"],
)

package_archive(
    name = "package",
    out = "muricea.tar.gz",
)
