"""What `harness trace` and `harness profile` share: where their report goes, and its colours."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness.binary import BUILT_FROM
from harness.binary.loadable import ELF_MAGIC
from harness.cli import launch
from harness.cli.values import frame_number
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
        help="write the report here; default: stdout, with the program's output on stderr",
    )
    parser.add_argument(
        "--from-frame",
        type=frame_number,
        default=0,
        metavar="N",
        help="start at this frame, and run at full speed until then",
    )


def needs_own_screen(options: argparse.Namespace) -> bool:
    """Whether to run headless: a game cannot share the terminal with the report."""
    names = options.program
    if options.replay and not names:
        from harness.running.recording import recorded_program

        names = [recorded_program(options.replay)]
    return not options.output and all(name in BUNDLED for name in names)


def create(path: Path, options: argparse.Namespace) -> TextIO:
    """Open a report's file. Do this last, so that a mistake in another option does not empty it."""
    if _must_be_kept(path, options):
        raise UsageError(f"writing to {path} would overwrite a program or a recording")
    return path.open("w", encoding="utf-8")


def _must_be_kept(path: Path, options: argparse.Namespace) -> bool:
    inputs = [name for name in (*options.program, options.replay, options.record) if name]
    is_input = any(path.resolve() == Path(name).resolve() for name in inputs)
    if is_input or path.suffix.lower() in BUILT_FROM:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as existing:
        return existing.read(len(MAGIC)).startswith((MAGIC, ELF_MAGIC))


@contextmanager
def own_stdout(options: argparse.Namespace) -> Iterator[TextIO | None]:
    """Reserve stdout for the report, and send the program's to stderr. With `-o`, this is None."""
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
    """Run up to a frame, before any observer is attached."""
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
    """A Windows console must be told to obey escapes. Its mode is put back when Python exits."""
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
