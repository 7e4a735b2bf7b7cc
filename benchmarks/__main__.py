"""Measures quantsat, and prints Markdown tables. The options pick a part of the work."""

import argparse
import inspect
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import Plan, SkipError
from benchmarks.sections import SECTIONS
from benchmarks.tasks import INTERFACES, SHAPES, TASKS

FOLDERS = """The sections from `defaults` on quantize real models. MODELS and CASES have a folder
for each model, with model.onnx, calibration.npz, evaluation.npz and perhaps labels.npy, model.mlir
and model.tflite. A public model that MODELS lacks is made once, from DATA, which has
{calibration,evaluation}/{NNN.jpg,sentences.tsv} with NNN the class. By default both are in
build/benchmarks, and DATA is downloaded. RECIPES has a scorer, score.py, and the peers' recipes,
peers.py, to use in place of benchmarks/public. Only its folders iree, litert and language have them
for those sections."""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, argument_default=argparse.SUPPRESS
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"Any of {', '.join(SECTIONS)}."
    )
    for flag, choices in ("--tasks", TASKS), ("--shapes", SHAPES), ("--interfaces", INTERFACES):
        parser.add_argument(
            flag, nargs="+", choices=choices, metavar="NAME", help=f"Any of {', '.join(choices)}."
        )
    parser.add_argument(
        "--sizes", nargs="+", type=int, metavar="OPS", help="In place of each section's own."
    )
    parser.add_argument(
        "--repeats", type=int, help=f"The most runs behind a median. Default: {Plan.repeats}."
    )
    parser.add_argument(
        "--seconds", type=float, help=f"How long a load lasts. Default: {Plan.seconds}."
    )
    folders = parser.add_argument_group("real models", FOLDERS)
    for flag in "--models", "--data", "--cases", "--recipes":
        folders.add_argument(flag, type=Path)
    folders.add_argument(
        "--peer-python",
        metavar="PYTHON",
        help="One that has benchmarks/public/requirements.txt. Default: that of `make headline`.",
    )
    folders.add_argument(
        "--picture", type=Path, metavar="FILE.svg", help="Where `rivals` draws its result."
    )
    return parser


def set_environment(scratch: Path) -> None:
    """Keep the user's own settings and cache out of the measurements."""
    for name in [name for name in os.environ if name.startswith("QUANTSAT_")]:
        del os.environ[name]
    os.environ["QUANTSAT_HOME"] = str(scratch / "home")
    os.environ["QUANTSAT_REQUEST_MEMORY"] = "16GiB"  # A peak is to be reported, not refused.
    # Every command, the peers too, starts from compiled modules as it does once installed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def run_section(name: str, plan: Plan) -> None:
    print(f"\n## {name}\n\n{inspect.getdoc(SECTIONS[name])}", flush=True)
    start = time.perf_counter()
    try:
        SECTIONS[name](plan)
    except SkipError as reason:
        print(f"\nSkipped: {reason}.")
    else:
        print(f"\nMeasured in {time.perf_counter() - start:,.0f} s.")


def main() -> None:
    parser = make_parser()
    options = vars(parser.parse_args())
    names = options.pop("sections", SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; the sections are {', '.join(SECTIONS)}")
    if (picture := options.get("picture")) and not picture.parent.is_dir():
        parser.error(f"there is no folder {picture.parent} for the picture")
    with TemporaryDirectory() as scratch:
        set_environment(Path(scratch))
        plan = Plan(Path(scratch), **options)
        for name in names:
            run_section(name, plan)


if __name__ == "__main__":
    main()
