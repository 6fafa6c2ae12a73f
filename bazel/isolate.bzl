"""Lets one library hold the same source compiled for several instruction sets."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _isolated_object_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    objects = [
        file
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        if linker_input.owner == ctx.attr.library.label
        for library in linker_input.libraries
        for file in library.pic_objects or library.objects
    ]
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    ctx.actions.run_shell(
        command = """
            ld=$1 objcopy=$2 entry=$3 output=$4
            shift 4
            "$ld" -r --force-group-allocation -o "$output" "$@" &&
                "$objcopy" --keep-global-symbol="$entry" "$output"
        """,
        arguments = [
            toolchain.ld_executable,
            toolchain.objcopy_executable,
            ctx.attr.entry,
            output.path,
        ] + [file.path for file in objects],
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [output],
        mnemonic = "Isolate",
    )
    return DefaultInfo(files = depset([output]))

isolated_object = rule(
    _isolated_object_impl,
    doc = """Joins a library's objects into one in which only `entry` is global.

    Otherwise the linker keeps one copy of each inline function, and baseline code may end up
    calling the AVX2 copy.""",
    attrs = {
        "entry": attr.string(mandatory = True),
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = use_cpp_toolchain(),
)
