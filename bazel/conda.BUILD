package(default_visibility = ["//visibility:public"])

cc_library(
    name = "eigen",
    hdrs = glob(["include/eigen3/**"]),
    includes = ["include/eigen3"],
)

# fmt and spdlog are used as headers, so that the library needs only the C and C++ runtimes.
cc_library(
    name = "fmt",
    hdrs = glob(["include/fmt/**"]),
    includes = ["include"],
)

cc_library(
    name = "spdlog",
    hdrs = glob(["include/spdlog/**"]),
    includes = ["include"],
    deps = [":fmt"],
)

cc_library(
    name = "json",
    hdrs = glob(["include/nlohmann/**"]),
    includes = ["include"],
)

cc_library(
    name = "zlib",
    srcs = ["lib/libz.a"],
    hdrs = [
        "include/zconf.h",
        "include/zlib.h",
    ],
    includes = ["include"],
)

# The x86-64 assembler. It is only headers, so its x86-64 package serves every platform.
cc_library(
    name = "xbyak",
    hdrs = glob(["include/xbyak/**"]),
    defines = ["XBYAK64"],
    includes = ["include"],
)

cc_library(
    name = "dlpack",
    hdrs = ["include/dlpack/dlpack.h"],
    includes = ["include"],
)

# CLI11 is for the programs alone. CLI11_COMPILE leaves its functions out of its headers, so that
# they are compiled once, here. Parsing flags needs no speed, so they are not optimised.
cc_library(
    name = "cli11",
    srcs = ["cli11.cc"],
    hdrs = glob(["include/CLI/**"]),
    copts = [
        "-std=c++20",
        "-fvisibility=hidden",
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    defines = ["CLI11_COMPILE"],
    includes = ["include"],
    linkstatic = True,
)

genrule(
    name = "cli11_source",
    srcs = glob(["include/CLI/impl/*_inl.hpp"]),
    outs = ["cli11.cc"],
    cmd = """
        echo '#include <CLI/CLI.hpp>' > $@
        for file in $(SRCS); do echo "#include <CLI/impl/$${file##*/}>"; done >> $@
    """,
)

# These four are for the examples alone.
cc_library(
    name = "oniguruma",
    srcs = ["lib/libonig.a"],
    hdrs = ["include/oniguruma.h"],
    includes = ["include"],
)

cc_library(
    name = "utf8proc",
    srcs = ["lib/libutf8proc.so.3"],
    hdrs = ["include/utf8proc.h"],
    includes = ["include"],
)

cc_library(
    name = "png",
    srcs = ["lib/libpng16.a"],
    hdrs = glob(["include/libpng16/**"]),
    includes = ["include/libpng16"],
    deps = [":zlib"],
)

cc_library(
    name = "jpeg",
    srcs = ["lib/libturbojpeg.so.0"],
    hdrs = ["include/turbojpeg.h"],
    includes = ["include"],
)

# Later versions' builds need a newer libstdc++ than g++ 12 has.
cc_library(
    name = "gtest",
    srcs = glob(["lib/libgtest.so.*"]),
    hdrs = glob(["include/gtest/**"]),
    includes = ["include"],
)
