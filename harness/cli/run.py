"""`harness run`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli import launch
from harness.console.base import FRAME, SECOND
from harness.errors import UsageError
from harness.running.runner import Runner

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


def main(options: argparse.Namespace) -> int:
    picture: Path | None = options.screenshot
    if picture and picture.suffix.lower() not in (".png", ".gif"):
        raise UsageError(f"--screenshot {picture}: the name must end in .png or .gif")
    if picture and not picture.parent.is_dir():
        raise UsageError(f"--screenshot {picture}: there is no folder {picture.parent}")
    with launch.launch(options, headless=bool(picture)) as runner:
        if runner.process.console.real_time:
            runner.run()
        else:
            _run_headless(runner, picture)
    return launch.conclude(runner)


def _run_headless(runner: Runner, picture: Path | None) -> None:
    from harness.console.virtual import ScriptConsole

    console = runner.process.console
    assert isinstance(console, ScriptConsole)
    try:
        if picture and picture.suffix.lower() == ".gif":
            _film(runner, console, picture)
        else:
            runner.run()
            if picture:
                from harness.console.picture import save_png

                save_png(console.screen, picture)
    finally:
        print(console.screen.text)


def _film(runner: Runner, console: ScriptConsole, path: Path) -> None:
    from harness.console.picture import Animation

    animation, shown = Animation(), 0
    while runner.running:
        runner.serve(runner.execute())
        frame = runner.process.frame
        if frame > shown or not runner.running:
            animation.add(console.screen, max(1, frame - shown) * FRAME / SECOND)
            shown = frame
    animation.save(path)
