"""A rule that quantizes an ONNX model with the `quantsat` on the actions' PATH."""

def _quantized_model(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".onnx")
    arguments = ctx.actions.args()
    arguments.add(ctx.file.model)
    arguments.add("-o", output)
    if ctx.file.samples:
        arguments.add("--samples", ctx.file.samples)
    arguments.add_all([ctx.expand_location(flag, ctx.attr.data) for flag in ctx.attr.flags])
    ctx.actions.run_shell(
        inputs = ctx.files.model + ctx.files.samples + ctx.files.data,
        outputs = [output],
        # A sandbox has no home folder to keep a cache in.
        command = 'QUANTSAT_HOME="$PWD/.quantsat" exec quantsat quantize "$@"',
        arguments = [arguments],
        use_default_shell_env = True,
        mnemonic = "Quantize",
        progress_message = "Quantizing %{input}",
    )
    return [DefaultInfo(files = depset([output]))]

quantized_model = rule(
    implementation = _quantized_model,
    doc = "Builds <name>.onnx.",
    attrs = {
        "model": attr.label(allow_single_file = True, mandatory = True),
        "samples": attr.label(allow_single_file = True),
        "data": attr.label_list(
            allow_files = True,
            doc = "Other files that quantsat reads. Name one in flags as $(location FILE).",
        ),
        "flags": attr.string_list(),
    },
)
