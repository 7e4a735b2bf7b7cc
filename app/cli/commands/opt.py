"""`quantsat opt`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.outputs import all_staged, require_writable
from quantsat.app.passes import PASSES, find_pass
from quantsat.ir.errors import InputError


def run(parser: Parser, arguments: Sequence[str]) -> None:
    models = {name: find_pass(name).options for name in _passes_in(arguments)}
    _add_pass(parser)
    parser.add_argument(
        "input", type=Path, help="A .json, .mlir, .onnx or .tflite file, or - for stdin."
    )
    parser.add_argument("-o", "--output", type=Path, default=files.STREAM, help="Default: stdout.")
    parser.add_argument(
        "--to", choices=("json", "mlir"), help="The format on stdout. Default: the input's."
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="Save the report as JSON; of several, a list."
    )
    parser.add_server()
    parser.add_options("options of the passes", *models.values())
    args = parser.parse_args(arguments)
    passes = [(name, parser.given_options(args, models[name])) for name in args.passes]
    output_format = _output_format(args.output, args.to)
    if args.report == args.output == files.STREAM:
        raise InputError("the report and the module cannot both go to stdout; add -o FILE")
    require_writable([args.output, args.report], [args.input, *parser.files_named])

    module, input_format = files.read_module(args.input)
    reports = api.run_pipeline(module, passes, server=args.server)
    output_format = output_format or ("json" if input_format == "json" else "mlir")
    with all_staged(args.output, args.report) as (output, report_file):
        files.write_module(module, output, output_format)
        if args.report:
            files.write_json(report_file, reports[0] if len(reports) == 1 else reports)


def _add_pass(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        metavar="NAME",
        help=f"Run {', '.join(PASSES)}. May be repeated. With --help, lists the pass's options.",
    )


def _passes_in(arguments: Sequence[str]) -> list[str]:
    """Which other flags exist depends on these."""
    scout = argparse.ArgumentParser("quantsat opt", add_help=False, allow_abbrev=False)
    _add_pass(scout)
    return list(scout.parse_known_args(arguments)[0].passes)


def _output_format(output: Path, wanted: str | None) -> str | None:
    if output == files.STREAM:
        return wanted
    if wanted and output.suffix[1:].lower() in set(files.FORMATS) - {wanted}:
        raise InputError(f"the name does not go with --to {wanted}", str(output))
    return wanted or files.format_of(output)
