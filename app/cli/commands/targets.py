"""`quantsat targets`."""

from collections.abc import Sequence

import yaml

from quantsat.app import files
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import print_table
from quantsat.solver.targets import Target, builtin_targets, load_target


def run(parser: Parser, arguments: Sequence[str]) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "target", nargs="?", help="A built-in name or a file, to check and print in full."
    )
    subject.add_argument("--schema", action="store_true", help="Print a target file's JSON Schema.")
    args = parser.parse_args(arguments)
    if args.schema:
        files.write_json(files.STREAM, Target.model_json_schema())
    elif args.target:
        whole = load_target(args.target).model_dump(
            mode="json", exclude_defaults=True, exclude={"extends"}
        )
        text = yaml.safe_dump(
            whole, sort_keys=False, default_flow_style=None, width=100, allow_unicode=True
        )
        files.write_bytes(files.STREAM, text.encode())
    else:
        print_table((name, load_target(name).description) for name in builtin_targets())
