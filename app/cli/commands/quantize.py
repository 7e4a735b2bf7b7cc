"""`quantsat quantize`."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import progress_bar
from quantsat.app.cli.summaries import is_page, print_inference, print_quantization, save_report
from quantsat.app.demands import flag_name
from quantsat.app.outputs import all_staged, require_output_for, require_writable
from quantsat.ir.errors import InputError
from quantsat.solver.options import Demands, QuantizeOptions


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "model",
        type=Path,
        help="An .onnx or .tflite model, an exported folder, or a .mlir or .json program.",
    )
    parser.add_samples()
    parser.add_argument("-o", "--output", type=Path, required=True, help="Where the result goes.")
    parser.add_report()
    parser.add_server()
    parser.add_options("demands", QuantizeOptions)
    args = parser.parse_args(arguments)
    options = parser.given_options(args, QuantizeOptions)
    inputs = args.samples, *parser.files_named
    if args.model.is_dir() or files.format_of(args.model) in ("onnx", "tflite") or args.samples:
        require_output_for(args.model, args.output, inputs, args.report)
        _quantize_model(args, options)
    else:
        require_writable([args.output, args.report], [args.model, *inputs])
        _quantize_program(args, options)


def _quantize_model(args: argparse.Namespace, options: dict[str, Any]) -> None:
    if is_page(args.report):
        options["explain"] = True
    with all_staged(args.output, args.report) as (output, report_file):
        with progress_bar() as progress:
            report = api.quantize(
                args.model,
                output,
                samples=args.samples,
                server=args.server,
                progress=progress,
                **options,
            )
        save_report(report, args.report, report_file)
        print_quantization(report, args.output)


def _quantize_program(args: argparse.Namespace, options: dict[str, object]) -> None:
    shared = {field.name for field in fields(Demands)}
    if name := next((name for name in options if name not in shared), None):
        raise InputError(
            "is for a model that is run, which IR is only with --samples", flag_name(name)
        )
    files.format_of(args.output, ("json", "mlir"))
    if args.report:
        files.format_of(args.report, ("json",))
    module = api.load(args.model)
    if module.body.first is None:  # as a failed exporter leaves it
        raise InputError("holds no ops", str(args.model))
    report = api.run_pass(module, "infer-quantized-types", server=args.server, **options)
    with all_staged(args.output, args.report) as (output, report_file):
        api.save(module, output)
        if args.report:
            files.write_json(report_file, report)
        print_inference(report, args.output)
