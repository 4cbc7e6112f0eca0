"""`harness debug`: the debugger's screen, or a server for GDB."""

from __future__ import annotations

import argparse
import os
import select
import shlex
import socket
import sys
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import INTERRUPT_STATUS, launch
from harness.console.base import Console
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.debugger.core import Launcher
    from harness.running.run import Run

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 1234
MAX_INPUT = 256 << 20  # bytes of redirected standard input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    launch.add_arguments(parser, rewinds=True)
    parser.add_argument(
        "-b",
        "--break",
        dest="breakpoints",
        action="append",
        default=[],
        metavar="WHERE",
        help="set a breakpoint at a line, FILE:LINE or label, and run to it",
    )
    add = parser.add_argument_group(
        "GDB", "With either of these, or with no terminal, the harness waits for GDB to connect."
    ).add_argument
    add("--gdb", action="store_true", help=f"listen on {LOOPBACK}:{DEFAULT_PORT}")
    add("--port", type=int, help="listen on this port; 0 takes a free one")


def main(options: argparse.Namespace) -> int:
    has_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if options.gdb or options.port is not None or not has_terminal:
        if options.breakpoints:
            raise UsageError("--break is for the debugger's own screen; in GDB, type break")
        return _serve_gdb(options)
    from harness.debugger.screen import open_screen

    return open_screen(launcher(options), _redirected_input(), options.breakpoints)


def launcher(options: argparse.Namespace) -> Launcher:
    """How the debugger starts the run. A headless run or a replay does not use its terminal."""
    headless = any((options.size, options.keys is not None, options.frames, options.replay))

    def start(terminal: Console) -> AbstractContextManager[Run]:
        console = None if headless else terminal
        return launch.launch(options, headless, progress=False, console=console)

    return start


def _redirected_input() -> bytes | None:
    """With `< FILE` the program reads that, and the keyboard is left to the debugger."""
    if sys.stdin is None or sys.stdin.isatty():
        return None
    data = sys.stdin.buffer.read(MAX_INPUT + 1)
    if len(data) > MAX_INPUT:
        raise UsageError(f"the debugger takes {MAX_INPUT >> 20} MiB of standard input at most")
    return data


def _serve_gdb(options: argparse.Namespace) -> int:
    from harness.debugger.execution import Execution
    from harness.debugger.gdb.server import Server
    from harness.debugger.gdb.symbols import annotated_copy

    with (
        _listen(DEFAULT_PORT if options.port is None else options.port) as listener,
        launch.launch(options, progress=False) as run,
        tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as folder,
    ):
        execution, console = Execution(run), run.process.console
        executable = annotated_copy(run.image, execution.memory, Path(folder))
        command = gdb_command(executable, listener.getsockname()[1], windows=os.name == "nt")
        console.note(f"waiting for GDB. In another terminal:\n  {command}")
        connection = _accept(listener, console)
        listener.close()
        if connection is None:
            return INTERRUPT_STATUS
        with connection:
            Server(execution, connection, executable).serve()
        execution.close()
    return launch.conclude(run)


def gdb_command(executable: Path, port: int, windows: bool) -> str:
    """The command that connects GDB, quoted for the host's shell. cmd.exe has no single quotes."""
    path = executable.as_posix()
    quoted = f'"{path}"' if windows else shlex.quote(path)
    return f'gdb -q {quoted} -ex "target remote {LOOPBACK}:{port}"'


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or "a port is 0 to 65535"
        raise UsageError(
            f"cannot listen on port {port}: {reason}; choose another with --port"
        ) from None


def _accept(listener: socket.socket, console: Console) -> socket.socket | None:
    """Wait for GDB. Returns None if a signal such as Ctrl-C's comes first.

    The console collects signals for the guest, so they raise no exception here.
    """
    from harness.debugger.gdb.peer import is_from_another_user

    while True:
        while not select.select([listener], [], [], 0.1)[0]:
            if set(console.signals) - {"WINCH", "CONT", "TSTP"}:
                return None
        connection, _ = listener.accept()
        if not is_from_another_user(connection):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        connection.close()
        console.note("refused a connection that is not from this user; still waiting for GDB")
