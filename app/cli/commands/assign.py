"""`quantsat assign`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.outputs import require_writable
from quantsat.solver.assignment import Assignment, Problem, solve


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("table", type=Path, help="A cost table as JSON, or - for stdin.")
    parser.add_argument("-o", "--output", type=Path, default=files.STREAM, help="Default: stdout.")
    parser.add_server()
    args = parser.parse_args(arguments)
    require_writable([args.output], [args.table])
    files.write_json(args.output, _answer(args.table, args.server))


def _answer(table: Path, server: str | None) -> Assignment:
    if server:
        with files.located(table):
            problem = Problem.from_json(files.read_text(table))
        return api.assign_remotely(problem, server)
    # It loads numpy, which a server's client can do without.
    from quantsat.solver.assignment.reading import read_json

    with files.located(table):
        columns = read_json(files.read_text(table))
    return solve(columns)
