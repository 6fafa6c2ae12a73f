"""Puts text files into the library, so that it needs none on the user's disk."""

def embed(name, srcs, out):
    """Writes `{"name", "text"},` for each file, to be included in an array's initialiser."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [out],
        cmd = """
            for file in $(SRCS); do
                printf '{"%s", R"embedded(' "$$(basename "$$file")"
                cat "$$file"
                printf ')embedded"},\\n'
            done > $@
        """,
    )
