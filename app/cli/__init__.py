"""The command line. Only the chosen command's module is imported."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from quantsat.app.cli.flags import DiscreetParser, Parser
from quantsat.app.cli.output import plain, without_passwords
from quantsat.app.files import STDOUT
from quantsat.ir.drafts import FULL_DISK
from quantsat.ir.errors import InputError, QuantsatError
from quantsat.solver.errors import ConflictError

# Each is a module in `commands` with `run(parser, arguments)`, which may return an exit status.
COMMANDS = {
    "quantize": "Quantize a model within budgets of size, speed and fidelity.",
    "compare": "Measure any quantizer's result beside its float model.",
    "tradeoff": "Show what fidelity each size and each speed allows a model.",
    "calibrate": "Add the ranges that samples show to a StableHLO program.",
    "opt": "Run passes on a program, or convert it to another format.",
    "assign": "Solve a cost table of your own.",
    "check": "List the ops of a quantized model that break a target's rules.",
    "targets": "List the built-in targets, or show one.",
    "profile": "Time a target's kernels on this machine.",
    "serve": "Run the HTTP service.",
    "worker": "Run a service's jobs, without HTTP.",
}

FAILED, BAD_INPUT, UNMET = 1, 2, 3

_STOP_SIGNALS = ("SIGHUP", "SIGQUIT", "SIGTERM")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _tune_process(arguments)
    command = _choose(arguments[:1])
    parser = Parser(f"quantsat {command}", COMMANDS[command])
    try:
        return import_module(f"{__name__}.commands.{command}").run(parser, arguments[1:]) or 0
    except ConflictError as error:
        return _fail(UNMET, str(error))
    except InputError as error:
        return _fail(BAD_INPUT, str(error))
    except QuantsatError as error:
        return _fail(FAILED, str(error))
    except BrokenPipeError:
        sys.stdout = sys.stderr  # nothing is left to flush into the closed pipe
        return FAILED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        if error.filename == STDOUT:
            sys.stdout = sys.stderr
        cause = "the disk is full" if error.errno in FULL_DISK else error.strerror or error
        return _fail(FAILED, f"{place}{cause}")
    except UnicodeEncodeError as error:
        return _fail(BAD_INPUT, f"{error.object[:80]!r} is not UTF-8 text")
    except MemoryError:
        return _fail(FAILED, "out of memory")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _tune_process(arguments: Sequence[str]) -> None:
    """What only a process of our own may do. Builds start it often, so milliseconds count."""
    # A build that is stopped must leave no half-written draft behind.
    for stop in signal.Signals:
        if stop.name in _STOP_SIGNALS and signal.getsignal(stop) != signal.SIG_IGN:  # as by nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    atexit.register(gc.freeze)  # or the cycle collector would scan everything once more at exit
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every package
    if arguments and arguments[0] in ("assign", "opt"):
        gc.disable()


def _choose(arguments: Sequence[str]) -> str:
    if arguments and arguments[0] in COMMANDS:
        return arguments[0]
    from importlib.metadata import version

    parser = DiscreetParser(
        prog="quantsat",
        description="State what a quantized model must meet; a constraint solver picks the types.",
        epilog="Exit status: 0 done, 2 bad input or usage, 3 demands not met, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=f"quantsat {version('quantsat')}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return str(parser.parse_args(arguments).command)


def _fail(status: int, message: str) -> int:
    lines = without_passwords(message).split("\n")
    print("quantsat:", "\n  ".join(map(plain, lines)), file=sys.stderr)
    return status
