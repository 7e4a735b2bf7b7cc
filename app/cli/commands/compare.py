"""`quantsat compare`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import progress_bar
from quantsat.app.cli.summaries import is_page, print_comparison, save_report
from quantsat.app.outputs import all_staged, require_writable
from quantsat.solver.options import CompareOptions


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("float", type=Path, help="The float model.")
    parser.add_argument("quantized", type=Path, help="What any quantizer made of it.")
    parser.add_samples(required=True)
    parser.add_report()
    parser.add_server()
    parser.add_options("options", CompareOptions)
    args = parser.parse_args(arguments)
    options = parser.given_options(args, CompareOptions)
    is_page(args.report)  # A name of neither kind is refused before the work.
    require_writable([args.report], [args.float, args.quantized, args.samples, *parser.files_named])
    with progress_bar() as progress:
        report = api.compare(
            args.float,
            args.quantized,
            samples=args.samples,
            server=args.server,
            progress=progress,
            **options,
        )
    with all_staged(args.report) as (report_file,):
        save_report(report, args.report, report_file)
        print_comparison(report)
