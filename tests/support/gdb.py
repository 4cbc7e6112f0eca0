"""Runs the real GDB against `harness debug`."""

import shlex
import subprocess
from contextlib import contextmanager

from tests.support import need
from tests.support.programs import COMMAND, ENVIRONMENT


@contextmanager
def debugged(*arguments, cwd=None):
    """Start `harness debug`. Gives its process, and the GDB command line that it has printed."""
    need("gdb")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, "debug", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, env=ENVIRONMENT, **pipes) as server:
        try:
            assert b"waiting for GDB" in server.stderr.readline()
            yield server, [*shlex.split(server.stderr.readline().decode()), "-nx", "-batch"]
        finally:
            server.kill()


def run_gdb(gdb, *commands, cwd=None):
    """Run GDB with these commands, and return all of its output."""
    script = [word for command in commands for word in ("-ex", command)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([*gdb, *script], cwd=cwd, text=True, timeout=100, **pipes).stdout
