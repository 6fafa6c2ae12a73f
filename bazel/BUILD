package(default_visibility = ["//:__subpackages__"])

exports_files([
    "environment.sh",
    "exports.map",
])

config_setting(
    name = "cuda_off",
    define_values = {"muricea_cuda": "off"},
)

config_setting(
    name = "x86_64",
    constraint_values = ["@platforms//cpu:x86_64"],
)
