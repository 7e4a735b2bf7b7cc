"""`quantsat check`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli import UNMET
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import plain
from quantsat.app.outputs import all_staged, require_writable


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.add_argument("model", type=Path, help="A quantized model, from any quantizer.")
    parser.add_argument("--target", help="A built-in name, or a file. Default: the format's.")
    parser.add_argument("--report", type=Path, metavar="FILE", help="Save the list as JSON.")
    args = parser.parse_args(arguments)
    require_writable([args.report], [args.model, args.target and Path(args.target)])
    report = api.check(args.model, args.target)
    count = len(report.violations)
    with all_staged(args.report) as (report_file,):
        if args.report:
            files.write_json(report_file, report)
        for violation in report.violations:
            print(plain(f"{violation.location}: {violation.op}: {violation.message}"))
        violations = f"{count or 'No'} violation{'s' * (count != 1)}"
        print(plain(f"{violations} of the rules of {args.target or report.target}."))
    return UNMET if count else 0
