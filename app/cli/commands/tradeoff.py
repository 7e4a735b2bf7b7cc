"""`quantsat tradeoff`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import progress_bar
from quantsat.app.cli.summaries import print_tradeoff
from quantsat.app.outputs import all_staged, require_writable
from quantsat.solver.options import TradeoffOptions


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "model",
        type=Path,
        help="An .onnx or .tflite model, an exported folder, or StableHLO as .mlir or .json.",
    )
    parser.add_samples()
    parser.add_argument("--report", type=Path, metavar="FILE", help="Save the curve as JSON.")
    parser.add_server()
    parser.add_options("options", TradeoffOptions)
    args = parser.parse_args(arguments)
    options = parser.given_options(args, TradeoffOptions)
    if args.report:
        files.format_of(args.report, ("json",))
    require_writable([args.report], [args.model, args.samples, *parser.files_named])
    with progress_bar() as progress:
        report = api.tradeoff(
            args.model, samples=args.samples, server=args.server, progress=progress, **options
        )
    with all_staged(args.report) as (report_file,):
        if args.report:
            files.write_json(report_file, report)
        print_tradeoff(report)
