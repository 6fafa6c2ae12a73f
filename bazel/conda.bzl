"""Exposes the libraries of the pinned conda-forge environment."""

_LINKS = [
    "include/CLI",
    "include/dlpack",
    "include/eigen3",
    "include/fmt",
    "include/gtest",
    "include/libpng16",
    "include/nlohmann",
    "include/oniguruma.h",
    "include/spdlog",
    "include/turbojpeg.h",
    "include/utf8proc.h",
    "include/xbyak",
    "include/zconf.h",
    "include/zlib.h",
    "lib/libgtest.so.1.16.0",
    "lib/libonig.a",
    "lib/libpng16.a",
    "lib/libturbojpeg.so.0",
    "lib/libutf8proc.so.3",
    "lib/libz.a",
]

def _conda_packages_impl(ctx):
    prefix = ctx.getenv("MURICEA_ENV")
    if not prefix:
        # Not started through bazelw: another project depends on this one.
        made = ctx.execute(
            [ctx.path(ctx.attr._script), ctx.path(ctx.attr._packages)],
            timeout = 3600,
        )
        if made.return_code != 0:
            fail(made.stderr)
        prefix = made.stdout.strip()
    for path in _LINKS:
        ctx.symlink(prefix + "/" + path, path)
    ctx.symlink(ctx.attr._build_file, "BUILD")

conda_packages = repository_rule(
    _conda_packages_impl,
    attrs = {
        "_build_file": attr.label(default = ":conda.BUILD"),
        "_packages": attr.label(default = ":packages.txt"),
        "_script": attr.label(default = ":environment.sh"),
    },
)
