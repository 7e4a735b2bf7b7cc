"""`quantsat assign`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli import flags
from quantsat.app.inputs import parse_json
from quantsat.solver.assignment import Problem


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("table", type=Path, help="A cost table as JSON, or - for stdin.")
    parser.add_argument("-o", "--output", type=Path, default=files.STREAM, help="Default: stdout.")
    flags.add_server(parser)
    args = parser.parse_args(arguments)
    files.require_writable(args.output, args.table)
    with files.located(args.table):
        problem = parse_json(Problem, files.read_text(args.table).encode())
    files.write_json(args.output, api.assign(problem, server=args.server))
