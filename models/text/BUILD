# From text to a language model's tokens and back, as the files of a model's folder describe it.

load("//bazel:rules.bzl", "muricea_library")

package(default_visibility = [
    "//examples:__subpackages__",
    "//models:__pkg__",
    "//tests:__subpackages__",
])

muricea_library(
    name = "text",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Its time goes on the JSON library's templates, which take far longer to compile at -O2.
    copts = ["-O1"],
    implementation_deps = [
        "@muricea_conda//:oniguruma",
        "@muricea_conda//:utf8proc",
    ],
    deps = [
        "//:muricea",
        "@muricea_conda//:json",
    ],
)
