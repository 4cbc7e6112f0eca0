"""The `harness` command. Each subcommand is a module with `add_arguments` and `main`."""

from __future__ import annotations

import argparse
import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from harness import __version__, errors

COMMANDS = {
    "run": "run a program, on this terminal or headless",
    "trace": "show each instruction, call or system call",
    "profile": "count instructions by routine, line and frame",
    "debug": "step through a program, forwards and backwards",
    "dap": "serve an editor's debugger, over the Debug Adapter Protocol",
    "check": "hold the games' routines against the Python model",
}

# The harness's own failures have the statuses of timeout(1), clear of most programs' own.
LIMIT_STATUS, FAILURE_STATUS, LOAD_STATUS, USAGE_STATUS = 124, 125, 126, 2
INTERRUPT_STATUS, PIPE_STATUS = 130, 141

GARBAGE_THRESHOLD = 200_000  # Events and steps are made by the million, and form no cycles.


class _Formatter(argparse.HelpFormatter):
    """argparse makes one for each option, and its own imports shutil to learn the width."""

    def __init__(self, prog: str) -> None:
        try:
            columns = int(os.environ.get("COLUMNS") or os.get_terminal_size().columns)
        except (OSError, ValueError):
            columns = 0
        super().__init__(prog, width=(columns or 80) - 2)


def _parse(arguments: list[str]) -> argparse.Namespace:
    """Only the chosen command's module is imported."""
    guest = arguments.index("--") if "--" in arguments else len(arguments)
    if not arguments or arguments[0] not in COMMANDS:
        parser = argparse.ArgumentParser(
            prog="harness", description="Run, test and debug x86-64 Linux machine code on any OS."
        )
        parser.add_argument("--version", action="version", version=f"harness {__version__}")
        commands = parser.add_subparsers(metavar="COMMAND", required=True)
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
        if arguments and os.path.isfile(arguments[0]):
            parser.error(f"a command comes first, as in: harness run {arguments[0]}")
        parser.parse_args(["--help"] if arguments in ([], ["help"]) else arguments)
    name = arguments[0]
    command = import_module(f"harness.cli.{name}")
    parser = argparse.ArgumentParser(
        prog=f"harness {name}", description=COMMANDS[name], formatter_class=_Formatter
    )
    parser.set_defaults(main=command.main, arguments=arguments[guest + 1 :])
    command.add_arguments(parser)
    return parser.parse_intermixed_args(arguments[1:guest])


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a pipe that has no reader as EINVAL, with no file's name."""
    on_windows = os.name == "nt" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or on_windows


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(GARBAGE_THRESHOLD)
    options = _parse(list(sys.argv[1:] if arguments is None else arguments))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        if sys.stdout is None:
            raise errors.UsageError(f"standard output is closed; to drop it, use >{os.devnull}")
        status: int = options.main(options)
        sys.stdout.flush()
        return status
    except errors.Error as error:
        print(f"harness: {error}", file=sys.stderr)
        statuses = {
            errors.LimitReached: LIMIT_STATUS,
            errors.LoadError: LOAD_STATUS,
            errors.UsageError: USAGE_STATUS,
        }
        return next((n for kind, n in statuses.items() if isinstance(error, kind)), FAILURE_STATUS)
    except KeyboardInterrupt:
        return INTERRUPT_STATUS
    except OSError as error:
        if _is_closed_pipe(error):  # as under `| head`; Python would complain again on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_STATUS
        where = f"{error.filename}: " if error.filename else ""
        print(f"harness: {where}{error.strerror or error}", file=sys.stderr)
        return FAILURE_STATUS


def command() -> NoReturn:
    """The whole process. It skips Python's clearing of every module, which takes some 8 ms."""
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # It may be closed.
            stream.flush()
    os._exit(status)
