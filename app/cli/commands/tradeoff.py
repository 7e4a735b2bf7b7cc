"""`quantsat tradeoff`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli import flags
from quantsat.app.cli.output import progress_bar
from quantsat.app.cli.summaries import print_tradeoff
from quantsat.solver.options import QuantizeOptions


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("model", type=Path, help="An .onnx model.")
    flags.add_samples(parser)
    parser.add_argument("--report", type=Path, metavar="FILE", help="Save the curve as JSON.")
    flags.add_server(parser)
    flags.add_options(parser, "demands", QuantizeOptions)
    args = parser.parse_args(arguments)
    options = flags.given_options(args, QuantizeOptions)
    if args.report:
        files.format_of(args.report, ("json",))
        files.require_writable(args.report)
    with progress_bar() as progress:
        report = api.tradeoff(
            args.model, samples=args.samples, server=args.server, progress=progress, **options
        )
    if args.report:
        files.write_json(args.report, report)
    print_tradeoff(report)
