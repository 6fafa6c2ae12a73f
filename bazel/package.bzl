"""The archive for programs that are not built with Bazel."""

def package_archive(name, out, library, headers, umbrella):
    """Packs `include/muricea/` and the stripped `lib/libmuricea.so`, the same bytes every time."""
    native.genrule(
        name = name,
        srcs = [library, headers, umbrella],
        outs = [out],
        cmd = """
            top=$$(mktemp -d)
            trap 'rm -rf "$$top"' EXIT
            for header in $(locations {headers}); do
                folder=$$(basename "$$(dirname "$$header")")
                install -D -m 644 -t "$$top/include/muricea/$$folder" "$$header"
            done
            install -m 644 $(location {umbrella}) "$$top/include/muricea"
            install -D -s -t "$$top/lib" $(location {library})
            tar -C "$$top" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner \\
                -cf - include lib | gzip -n > $@
        """.format(headers = headers, umbrella = umbrella, library = library),
        visibility = ["//tests:__subpackages__"],
    )
