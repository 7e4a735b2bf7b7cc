"""`quantsat profile`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import plain, progress_bar
from quantsat.app.outputs import all_staged, require_writable


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("profile.json"), help="Default: profile.json."
    )
    parser.add_argument("--target", default="onnxruntime", help="A built-in name, or a file.")
    parser.add_argument("--threads", type=int, default=1, help="To time with. Default: 1.")
    args = parser.parse_args(arguments)
    require_writable([args.output], [Path(args.target)])
    with all_staged(args.output) as (output,):
        with progress_bar() as progress:
            api.profile(output, args.target, progress, threads=args.threads)
        print(plain(f"Wrote {args.output}. Give it to `quantsat quantize --profile`."))
