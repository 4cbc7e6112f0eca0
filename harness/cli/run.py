"""`harness run`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import launch
from harness.console.base import FRAME, SECOND
from harness.errors import UsageError
from harness.running.run import Run

if TYPE_CHECKING:
    from harness.console.virtual import ScriptConsole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    launch.add_arguments(parser)
    parser.add_argument(
        "--screenshot",
        type=Path,
        metavar="FILE",
        help="run headless, and save the last screen as .png or all of them as .gif",
    )
    parser.add_argument(
        "--show",
        action="append",
        default=[],
        metavar="NAME,...",
        help="print these variables when the run ends",
    )


def main(options: argparse.Namespace) -> int:
    picture: Path | None = options.screenshot
    if picture and picture.suffix.lower() not in (".png", ".gif"):
        raise UsageError(f"--screenshot {picture}: the name must end in .png or .gif")
    if picture and not picture.parent.is_dir():
        raise UsageError(f"--screenshot {picture}: there is no folder {picture.parent}")
    with launch.launch(options, headless=bool(picture)) as run:
        if options.show:
            from harness.debugger import show

            names = show.checked(run.image, options.show)
        if run.process.console.real_time:
            run.finish()
        else:
            _run_headless(run, picture)
    if options.show:
        print(show.report(run, names))
    return launch.conclude(run)


def _run_headless(run: Run, picture: Path | None) -> None:
    from harness.console.virtual import ScriptConsole

    console = run.process.console
    assert isinstance(console, ScriptConsole)
    try:
        if picture and picture.suffix.lower() == ".gif":
            _film(run, console, picture)
        else:
            run.finish()
            if picture:
                from harness.console.picture import save_png

                save_png(console.screen, picture)
    finally:
        print(console.screen.text)


def _film(run: Run, console: ScriptConsole, path: Path) -> None:
    from harness.console.picture import Animation

    animation, shown = Animation(), 0
    for _ in run.stops():
        run.serve()
        frame = run.process.frame
        if frame > shown or not run.running:
            animation.add(console.screen, max(1, frame - shown) * FRAME / SECOND)
            shown = frame
    animation.save(path)
