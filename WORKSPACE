workspace(name = "muricea")

load("//bazel:dependencies.bzl", "muricea_dependencies")

muricea_dependencies()
