"""Custom assembly, which only the dialects' own parsers can read: `iree-opt` makes it generic."""

import re
import subprocess

from quantsat.ir.errors import InputError, LimitError

TIME_LIMIT_SECONDS = 300

_FLAGS = (
    "--allow-unregistered-dialect",
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    # quantsat verifies the result itself. IREE's verifier refuses the ops that IREE has retired,
    # and to show an error it opens whichever file the op's location names.
    "--mlir-very-unsafe-disable-verifier-on-parsing",
    "--verify-each=false",
)


def to_generic(text: str, place: str) -> str:
    """The same program in generic form. `place` is where custom assembly was first seen."""
    try:
        from iree.compiler.tools.binaries import find_tool
    except ImportError:
        raise InputError(
            "expected an op in generic form. To read custom assembly, run "
            "`pip install 'quantsat[mlir]'`, or print the input with --mlir-print-op-generic",
            place,
        ) from None
    try:
        done = subprocess.run(
            [find_tool("iree-opt"), *_FLAGS],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise LimitError(f"reading custom assembly took over {TIME_LIMIT_SECONDS} s") from None
    if done.returncode == 0:
        return done.stdout
    if error := re.search(r"(?m)^<stdin>:(\d+):(\d+): error: (.{0,500})", done.stderr):
        raise InputError(error[3], f"line {error[1]}, column {error[2]}")
    raise InputError(f"iree-opt could not read this text (exit status {done.returncode})", place)
