"""One copy of the CPU kernels."""

load("//bazel:isolate.bzl", "isolated_object")
load("//bazel:rules.bzl", "muricea_library")

def instruction_set(name, copts = [], **kwargs):
    """Compiles the kernels with `copts` into an object that defines `muricea_<name>_kernels` alone."""
    entry = "muricea_%s_kernels" % name
    muricea_library(
        name = name + "_objects",
        srcs = [
            "bins.cc",
            "elementwise.cc",
            "entry.cc",
            "gemm.cc",
            "moves.cc",
            "networks.cc",
            "pairs.cc",
            "patterns.cc",
            "random.cc",
            "real_gemm.cc",
            "reductions.cc",
            "scans.cc",
            "scatters.cc",
            "softmax.cc",
        ],
        copts = copts + [
            "-ftree-vectorize",
            "-fvect-cost-model=dynamic",
            # Nothing reads errno or the exception flags, and caring for them keeps loops scalar.
            "-fno-math-errno",
            "-fno-trapping-math",
            "-fwrapv",
            "-Wno-ignored-attributes",
        ],
        local_defines = [
            "Eigen=muricea_eigen_" + name,
            "MURICEA_ENTRY=" + entry,
            "MURICEA_INSTRUCTION_SET=" + name,
        ],
        deps = [":loops"],
        **kwargs
    )
    isolated_object(name = name, entry = entry, library = name + "_objects", **kwargs)
