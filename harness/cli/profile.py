"""`harness profile`: count the instructions of a run by routine, line and frame."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from harness.cli import launch, output
from harness.cli.values import positive_integer
from harness.errors import UsageError
from harness.observe.profile import Profiler

VIEWS = ("routine", "line", "frame")
DEFAULT_ROWS = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    parser.add_argument(
        "--by",
        choices=VIEWS,
        help=f"show only this table, with all its rows; default: {DEFAULT_ROWS} routines and lines",
    )
    parser.add_argument(
        "--top", type=positive_integer, metavar="N", help="show only the first N rows of each table"
    )
    parser.add_argument(
        "--library", action="store_true", help="list the routines inside the C library too"
    )
    parser.add_argument(
        "--callgrind",
        type=Path,
        metavar="FILE",
        help="also write the profile here, for KCachegrind",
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
        finally:  # The profile is printed even if the run has reached a limit.
            if profiler:
                file.writelines(f"{line}\n" for line in _report(profiler, options))
                if callgrind:
                    callgrind.writelines(f"{line}\n" for line in profiler.callgrind())
    return launch.conclude(run)


def _report(profiler: Profiler, options: argparse.Namespace) -> Iterator[str]:
    total = profiler.executed
    row_count = options.top or (None if options.by else DEFAULT_ROWS)
    first_frame = min(profiler.frames)
    frame_counts = [profiler.frames[n] for n in range(first_frame, max(profiler.frames) + 1)]
    while len(frame_counts) > 1 and frame_counts[-1] == 0:
        frame_counts.pop()
    summary = f"{total:,} instructions"
    if not profiler.process.console.real_time:
        mean, most = total // len(frame_counts), max(frame_counts)
        summary += f" in {len(frame_counts):,} frames: mean {mean:,}, most {most:,}"
    yield summary

    def count_and_share(count: int) -> tuple[str, str]:
        return f"{count:,}", f"{count / max(total, 1):.1%}"

    if options.by in (None, "routine"):
        routine_rows = [
            (
                *count_and_share(each.own),
                *count_and_share(each.inclusive),
                f"{each.calls:,}",
                each.name,
            )
            for each in profiler.routines()[:row_count]
        ]
        yield from _table(("own", "", "inclusive", "", "calls", "routine"), routine_rows)
    if options.by in (None, "line"):
        lines = profiler.lines()[:row_count]
        width = max((len(str(line)) for line, _ in lines), default=0)
        line_rows = [
            (*count_and_share(count), f"{line!s:<{width}}  {line.text}") for line, count in lines
        ]
        yield from _table(("own", "", "line"), line_rows)
    if options.by == "frame":
        frame_rows = [
            (*count_and_share(count), str(frame))
            for frame, count in enumerate(frame_counts[:row_count], first_frame)
        ]
        yield from _table(("own", "", "frame"), frame_rows)


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table's lines, after an empty one. All columns except the last are aligned to the right."""
    if rows:
        widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
        yield ""
        for *numbers, name in (heading, *rows):
            yield "  ".join([*map(str.rjust, numbers, widths), name]).rstrip()
