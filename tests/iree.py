"""IREE's own tools, as an outside check."""

import subprocess

from iree.compiler.tools.binaries import find_tool


def iree_tool(name, text, *flags):
    done = subprocess.run([find_tool(name), "-", *flags], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:3000]
    return done.stdout


def iree_opt(text, *flags):
    """The program as `iree-opt` prints it, having verified it."""
    return iree_tool("iree-opt", text, "--allow-unregistered-dialect", *flags).decode()


def compile_(text, backend, *flags):
    return iree_tool(
        "iree-compile",
        text,
        "--iree-hal-target-device=local",
        f"--iree-hal-local-target-device-backends={backend}",
        "--iree-llvmcpu-target-cpu=generic",
        *flags,
    )
