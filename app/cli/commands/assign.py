"""`quantsat assign`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.outputs import require_writable
from quantsat.solver.assignment import Problem


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("table", type=Path, help="A cost table as JSON, or - for stdin.")
    parser.add_argument("-o", "--output", type=Path, default=files.STREAM, help="Default: stdout.")
    parser.add_server()
    args = parser.parse_args(arguments)
    require_writable([args.output], [args.table])
    with files.located(args.table):
        problem = Problem.from_json(files.read_text(args.table))
    files.write_json(args.output, api.assign_checked(problem, args.server))
