"""`quantsat calibrate`."""

from collections.abc import Sequence
from pathlib import Path

from quantsat.app import api, files
from quantsat.app.cli.flags import Parser
from quantsat.app.cli.output import progress_bar
from quantsat.app.outputs import require_writable


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("program", type=Path, help="StableHLO, as .mlir or .json.")
    parser.add_samples(required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, help="Where the result goes.")
    parser.add_argument("--function", help="The function to run, if several are public.")
    parser.add_argument("--target", help="A target file, for other flags of IREE's.")
    args = parser.parse_args(arguments)
    files.format_of(args.output, ("json", "mlir"))
    require_writable([args.output], [args.program, args.samples, args.target and Path(args.target)])
    with progress_bar() as progress:
        module = api.calibrate(
            args.program,
            args.samples,
            function=args.function,
            target=args.target,
            progress=progress,
        )
    api.save(module, args.output)
