"""A copy of some CPU kernels for each instruction set."""

load("//bazel:isolate.bzl", "isolated_object")
load("//bazel:rules.bzl", "muricea_library")

_FLAGS = {
    "avx2": [
        "-mavx2",
        "-mf16c",
        "-mfma",
    ],
    "avx512": [
        "-mavx512bw",
        "-mavx512dq",
        "-mavx512f",
        "-mavx512vl",
        "-mf16c",
        "-mfma",
        "-mprefer-vector-width=512",
        # GCC 12 takes its own intrinsics' undefined operands for ours.
        "-Wno-maybe-uninitialized",
        "-Wno-uninitialized",
    ],
    "baseline": [],
}

def for_each_instruction_set(name, srcs, table, deps, copts = []):
    """A library with an object for each set, which defines `muricea_<set>_<table>` alone.

    Args:
      name: the library.
      srcs: the sources. They know that symbol as `MURICEA_ENTRY`.
      table: the end of the symbol's name.
      deps: what the sources include.
      copts: further flags for every copy.
    """
    for each, flags in _FLAGS.items():
        entry = "muricea_%s_%s" % (each, table)
        processors = ["@platforms//cpu:x86_64"] if flags else []
        muricea_library(
            name = each + "_objects",
            srcs = srcs,
            copts = flags + [
                "-ftree-vectorize",
                "-fvect-cost-model=dynamic",
                # Nothing reads errno or the exception flags, and caring for them keeps loops scalar.
                "-fno-math-errno",
                "-fno-trapping-math",
                "-fwrapv",
                "-Wno-ignored-attributes",
            ] + copts,
            local_defines = [
                "Eigen=muricea_eigen_" + each,
                "MURICEA_ENTRY=" + entry,
                "MURICEA_INSTRUCTION_SET=" + each,
            ],
            target_compatible_with = processors,
            deps = deps,
        )
        isolated_object(
            name = each,
            entry = entry,
            library = each + "_objects",
            target_compatible_with = processors,
        )
    native.cc_library(
        name = name,
        srcs = [":baseline"] + select({
            Label("//bazel:x86_64"): [
                ":avx2",
                ":avx512",
            ],
            "//conditions:default": [],
        }),
        linkstatic = True,
    )
