"""Where a trace or a profile goes."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness.binary import BUILT_FROM
from harness.cli import launch
from harness.console.base import STDERR, STDOUT
from harness.errors import UsageError
from harness.programs import BUNDLED
from harness.running.chunks import MAGIC
from harness.running.run import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    launch.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=lambda name: None if name == "-" else Path(name),
        metavar="FILE",
        help="write here; otherwise to stdout, and the program's own stdout goes to stderr",
    )
    parser.add_argument(
        "--from-frame", type=_frame, default=0, metavar="N", help="run at full speed until then"
    )


def _frame(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a frame's number")
    return int(text)


def needs_own_screen(options: argparse.Namespace) -> bool:
    """A game cannot share the terminal with the report, so it is run headless."""
    names = options.program
    if options.replay and not names:
        from harness.running.recording import recorded_program

        names = [recorded_program(options.replay)]
    return not options.output and all(name in BUNDLED for name in names)


def create(path: Path, options: argparse.Namespace) -> TextIO:
    """Call it last, so that a mistake in the other options does not empty the file."""
    taken = [Path(name) for name in (*options.program, options.replay, options.record) if name]
    precious = path.suffix.lower() in BUILT_FROM or path.resolve() in map(Path.resolve, taken)
    if not precious and path.is_file():
        with path.open("rb") as old:
            precious = old.read(len(MAGIC)).startswith((MAGIC, b"\x7fELF"))
    if precious:
        raise UsageError(f"writing to {path} would overwrite a program or a recording")
    return path.open("w", encoding="utf-8")


@contextmanager
def own_stdout(options: argparse.Namespace) -> Iterator[TextIO | None]:
    """Without `-o`, stdout for the report alone: the program's goes to stderr."""
    if options.output:
        yield None
        return
    sys.stdout.flush()
    with open(os.dup(STDOUT), "w", encoding="utf-8") as stdout:
        os.dup2(STDERR, STDOUT)
        try:
            yield stdout
        finally:
            os.dup2(stdout.fileno(), STDOUT)


def skip_frames(run: Run, frame: int) -> None:
    run.finish(until=lambda: run.process.frame >= frame)
    if frame and not run.running and not run.crashed():
        raise UsageError(f"--from-frame {frame}: the run ends at frame {run.process.frame}")


def wants_colour(stream: TextIO | None) -> bool:
    if stream is None or not stream.isatty():
        return False
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return _understands_escapes(stream)


def _understands_escapes(terminal: TextIO) -> bool:
    """A Windows console must be told to act on them. Its mode is put back when Python exits."""
    if sys.platform != "win32":
        return True
    import atexit
    import msvcrt

    from harness.console import win32

    handle = msvcrt.get_osfhandle(os.dup(terminal.fileno()))  # It must outlast the stream.
    mode = win32.console_mode(handle)
    if mode is None:
        return False
    atexit.register(win32.kernel32.SetConsoleMode, handle, mode)
    wanted = mode | win32.PROCESSED_OUTPUT | win32.VT_OUTPUT
    return bool(win32.kernel32.SetConsoleMode(handle, wanted))
