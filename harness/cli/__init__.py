"""The `harness` command.

Each subcommand is a module with `add_arguments(parser)` and `main(options)`, and only the chosen
one is imported.
"""

from __future__ import annotations

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import NoReturn

from harness import errors

COMMANDS = {
    "run": "run a program, on this terminal or headless",
    "trace": "show each instruction, call or system call",
    "profile": "count instructions by routine, line and frame",
    "debug": "step through a program, forwards and backwards",
    "dap": "serve an editor's debugger, over the Debug Adapter Protocol",
    "check": "compare the games' routines with their model in Python",
}

# The statuses for the harness's own failures are those of timeout(1), which few programs use.
LIMIT_STATUS = 124
FAILURE_STATUS = 125
LOAD_STATUS = 126
USAGE_STATUS = 2
# What a shell reports after SIGINT and after SIGPIPE.
INTERRUPT_STATUS = 130
PIPE_STATUS = 141

#: Allocations between two garbage collections. A run makes millions of events, with no cycles.
GARBAGE_THRESHOLD = 200_000


def _parse(words: list[str]) -> tuple[ModuleType, object]:
    """The module of the chosen command, and the options for its `main`."""
    if not words or words[0] not in COMMANDS:
        from harness.cli.parsing import exit_without_command

        exit_without_command(COMMANDS, words)
    name, *own_words = words
    guest_words: list[str] = []
    if "--" in own_words:
        separator = own_words.index("--")
        own_words, guest_words = own_words[:separator], own_words[separator + 1 :]
    module = import_module(f"harness.cli.{name}")
    if name == "run" and not any(word.startswith("-") for word in own_words):
        # The commonest command line has no options, and argparse would add a tenth to its time.
        defaults = module.default_options()
        return module, SimpleNamespace(**defaults, program=own_words, arguments=guest_words)
    from harness.cli.parsing import parse_options

    options = parse_options(name, COMMANDS[name], module.add_arguments, own_words)
    options.arguments = guest_words
    return module, options


def _status_for(error: errors.Error) -> int:
    if isinstance(error, errors.LimitReached):
        return LIMIT_STATUS
    if isinstance(error, errors.LoadError):
        return LOAD_STATUS
    if isinstance(error, errors.UsageError):
        return USAGE_STATUS
    return FAILURE_STATUS


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a pipe that has no reader as EINVAL, with no file name."""
    on_windows = os.name == "nt" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or on_windows


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, by default that of this process. Returns the exit status."""
    gc.set_threshold(GARBAGE_THRESHOLD)
    module, options = _parse(list(sys.argv[1:] if arguments is None else arguments))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        if sys.stdout is None:
            raise errors.UsageError(f"standard output is closed; to drop it, use >{os.devnull}")
        status: int = module.main(options)
        sys.stdout.flush()
        return status
    except errors.Error as error:
        print(f"harness: {error}", file=sys.stderr)
        return _status_for(error)
    except KeyboardInterrupt:
        return INTERRUPT_STATUS
    except OSError as error:
        if _is_closed_pipe(error):  # as under `| head`
            # Replace stdout, or Python would report the same error again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_STATUS
        where = f"{error.filename}: " if error.filename else ""
        print(f"harness: {where}{error.strerror or error}", file=sys.stderr)
        return FAILURE_STATUS


def command() -> NoReturn:
    """The program's entry point. It skips Python's teardown of modules, which takes 8 ms."""
    status = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # The stream may be closed.
            stream.flush()
    os._exit(status)
