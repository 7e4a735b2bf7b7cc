"""`quantsat check`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli import UNMET
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import plain
from quantsat.app.outputs import require_writable


def run(parser: Parser, arguments: Sequence[str]) -> int:
    parser.add_argument("model", type=Path, help="A quantized model, from any quantizer.")
    parser.add_argument("--target", default="onnxruntime", help="A built-in name, or a file.")
    parser.add_argument("--report", type=Path, metavar="FILE", help="Save the list as JSON.")
    args = parser.parse_args(arguments)
    require_writable([args.report], [args.model, Path(args.target)])
    report = api.check(args.model, args.target)
    if args.report:
        files.write_json(args.report, report)
    for violation in report.violations:
        print(plain(f"{violation.location}: {violation.op}: {violation.message}"))
    count = len(report.violations)
    print(plain(f"{count or 'No'} violation{'s' * (count != 1)} of the rules of {args.target}."))
    return UNMET if count else 0
