"""`launcher.py CAP COMMAND...` runs a command, and then prints its seconds and peak bytes.

A process inherits its parent's peak memory, so the parent must be as small as this one.
"""

import os
import resource
import signal
import subprocess
import sys
import time

_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


def main(cap_seconds: int, command: list[str]) -> None:
    start = time.perf_counter()
    # In a group, so that the children of a command such as iree-opt end with it.
    with subprocess.Popen(command, process_group=0) as process:
        for reason in signal.SIGALRM, signal.SIGINT, signal.SIGTERM:
            signal.signal(reason, lambda *_: os.killpg(process.pid, signal.SIGKILL))
        signal.alarm(cap_seconds)
    seconds = time.perf_counter() - start
    if 0 < cap_seconds <= seconds:
        seconds = cap_seconds
    elif process.returncode:
        print(f"exit status {process.returncode}", file=sys.stderr)
        sys.exit(process.returncode)
    print(f"\n{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * _PEAK_UNIT}")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
