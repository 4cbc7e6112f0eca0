"""`harness dap`: the debugger, for an editor."""

from __future__ import annotations

import argparse
import os
import sys
from typing import NoReturn

from harness.cli import debug, launch
from harness.console.base import STDIN, STDOUT
from harness.debugger.core import Launcher
from harness.debugger.dap.connection import Connection
from harness.debugger.dap.session import Session
from harness.errors import UsageError


class _Parser(argparse.ArgumentParser):
    """Raises its errors, so that they reach the editor and do not end the process."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The editor starts it, and says which program to debug in its launch request."


def launcher_for(words: list[str], arguments: list[str]) -> Launcher:
    """`words` are the program and options, as they would be given to `harness debug`."""
    parser = _Parser(allow_abbrev=False, add_help=False)
    launch.add_arguments(parser, rewinds=True)
    parser.set_defaults(arguments=arguments)
    return debug.launcher(parser.parse_intermixed_args(words))


def main(options: argparse.Namespace) -> int:
    """The protocol uses copies of stdin and stdout, where an assembler's output cannot reach it."""
    with open(os.dup(STDIN), "rb") as requests, open(os.dup(STDOUT), "wb") as replies:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), STDIN)
        os.dup2(sys.stderr.fileno(), STDOUT)
        Session(Connection(requests, replies), launcher_for).serve()
    return 0
