"""`harness debug`."""

from __future__ import annotations

import argparse
import select
import shlex
import socket

from harness.cli import INTERRUPT_STATUS, launch
from harness.console.base import Console
from harness.debugger.core import Debugger
from harness.debugger.gdb import Server
from harness.errors import UsageError

LOOPBACK = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    launch.add_arguments(parser, rewinds=True)
    parser.add_argument(
        "--port", type=int, default=1234, help="on loopback; 0 takes a free one (default: 1234)"
    )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or "a port is 0 to 65535"
        raise UsageError(
            f"cannot listen on port {port}: {reason}; choose another with --port"
        ) from None


def _accept(listener: socket.socket, console: Console) -> socket.socket | None:
    """The console holds the signals for the guest, so a Ctrl-C has to be looked for."""
    while not select.select([listener], [], [], 0.1)[0]:
        if set(console.signals) - {"WINCH", "CONT", "TSTP"}:
            return None
    connection = listener.accept()[0]
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def main(options: argparse.Namespace) -> int:
    with _listen(options.port) as listener, launch.launch(options) as runner:
        process, debugger = runner.process, Debugger(runner)
        target = f"target remote {LOOPBACK}:{listener.getsockname()[1]}"
        command = f'gdb -q {shlex.quote(process.image.path.as_posix())} -ex "{target}"'
        process.console.note(f"waiting for GDB. In another terminal:\n  {command}")
        connection = _accept(listener, process.console)
        listener.close()
        if connection is None:
            return INTERRUPT_STATUS
        with connection:
            server = Server(debugger, connection)
            server.serve()
        if server.detached:
            debugger.finish()
    return process.system.status or 0
