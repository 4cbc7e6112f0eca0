"""`harness profile`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from harness.cli import launch, output
from harness.errors import UsageError
from harness.observe.profile import Profiler

VIEWS = ("routine", "line", "frame")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    parser.add_argument(
        "--by", choices=VIEWS, help="all the rows of one table; default: the top of each"
    )
    parser.add_argument("--top", type=launch.positive(int), metavar="N", help="rows in a table")
    parser.add_argument("--library", action="store_true", help="also routines inside the C library")
    parser.add_argument(
        "--callgrind", type=Path, metavar="FILE", help="also write this, for KCachegrind"
    )


def main(options: argparse.Namespace) -> int:
    if options.output and options.output == options.callgrind:
        raise UsageError("-o and --callgrind need a file each")
    with ExitStack() as files:
        stdout = files.enter_context(output.own_stdout(options))
        profiler = None
        try:
            with launch.launch(options, output.needs_own_screen(options)) as run:
                file = stdout or files.enter_context(output.create(options.output, options))
                callgrind = options.callgrind and files.enter_context(
                    output.create(options.callgrind, options)
                )
                output.skip_frames(run, options.from_frame)
                profiler = Profiler(run.process, options.library)
                with run.attach(profiler):
                    run.finish()
        finally:  # A run that reached a limit is worth seeing too.
            if profiler:
                file.writelines(f"{line}\n" for line in _report(profiler, options))
                if callgrind:
                    callgrind.writelines(f"{line}\n" for line in profiler.callgrind())
    return launch.conclude(run)


def _report(profiler: Profiler, options: argparse.Namespace) -> Iterator[str]:
    total, top = profiler.executed, options.top or (None if options.by else 15)
    frames = [profiler.frames[n] for n in range(min(profiler.frames), max(profiler.frames) + 1)]
    while len(frames) > 1 and not frames[-1]:
        frames.pop()
    headless = not profiler.process.console.real_time
    summary = f"{total:,} instructions"
    if headless:
        summary += (
            f" in {len(frames):,} frames: mean {total // len(frames):,}, most {max(frames):,}"
        )
    yield summary

    def share(count: int) -> tuple[str, str]:
        return f"{count:,}", f"{count / max(total, 1):.1%}"

    if options.by in (None, "routine"):
        rows = [
            (*share(r.own), *share(r.inclusive), f"{r.calls:,}", r.name)
            for r in profiler.routines()
        ]
        yield from _table(("own", "", "inclusive", "", "calls", "routine"), rows[:top])
    if options.by in (None, "line"):
        lines = profiler.lines()[:top]
        width = max((len(str(line)) for line, _ in lines), default=0)
        cells = [(*share(count), f"{line!s:<{width}}  {line.text}") for line, count in lines]
        yield from _table(("own", "", "line"), cells)
    if options.by == "frame":
        numbered = enumerate(frames, min(profiler.frames))
        yield from _table(("own", "", "frame"), [(*share(n), str(f)) for f, n in numbered][:top])


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """All columns but the last are set to the right."""
    if rows:
        widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
        yield ""
        for *numbers, name in (heading, *rows):
            yield "  ".join([*map(str.rjust, numbers, widths), name]).rstrip()
