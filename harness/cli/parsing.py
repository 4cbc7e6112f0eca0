"""Parses a command line, and prints the help."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Mapping
from typing import NoReturn

from harness import __version__

DESCRIPTION = "Run, test and debug x86-64 Linux machine code on any OS."


class _HelpFormatter(argparse.HelpFormatter):
    """Finds the terminal's width without importing shutil, as argparse's own formatter does.

    argparse makes a formatter for every option, even when no help is printed.
    """

    def __init__(self, prog: str) -> None:
        try:
            columns = int(os.environ.get("COLUMNS") or os.get_terminal_size().columns)
        except (OSError, ValueError):
            columns = 0
        super().__init__(prog, width=(columns or 80) - 2)


def parse_options(
    command: str,
    summary: str,
    add_arguments: Callable[[argparse.ArgumentParser], None],
    words: list[str],
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=f"harness {command}", description=summary, formatter_class=_HelpFormatter
    )
    add_arguments(parser)
    return parser.parse_intermixed_args(words)


def exit_without_command(commands: Mapping[str, str], words: list[str]) -> NoReturn:
    """For a command line that begins with no command: print the help, the version or an error."""
    parser = argparse.ArgumentParser(prog="harness", description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=f"harness {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in commands.items():
        subparsers.add_parser(name, help=summary)
    if words and os.path.isfile(words[0]):
        parser.error(f"a command comes first, as in: harness run {words[0]}")
    parser.parse_args(["--help"] if words in ([], ["help"]) else words)
    parser.error("a command comes first")
