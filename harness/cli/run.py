"""`harness run`: run a program to its end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.cli import launch
from harness.console.base import FRAME, SECOND
from harness.errors import UsageError
from harness.running.run import Run

if TYPE_CHECKING:
    import argparse
    from pathlib import Path

    from harness.console.virtual import ScriptConsole


def default_options() -> dict[str, object]:
    """The value that each option has when it is not given."""
    return {**launch.default_options(), "screenshot": None, "show": []}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from harness.cli.values import path

    parser.set_defaults(**default_options())
    launch.add_arguments(parser)
    parser.add_argument(
        "--screenshot",
        type=path,
        metavar="FILE",
        help="run headless, and save the last screen (.png) or an animation of the run (.gif)",
    )
    parser.add_argument(
        "--show",
        action="append",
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
    """Run, and print the last screen even if the run ends in an error."""
    from harness.console.virtual import ScriptConsole

    console = run.process.console
    assert isinstance(console, ScriptConsole)
    try:
        if picture and picture.suffix.lower() == ".gif":
            _record_animation(run, console, picture)
        else:
            run.finish()
            if picture:
                from harness.console.picture import save_png

                save_png(console.screen, picture)
    finally:
        print(console.screen.text)


def _record_animation(run: Run, console: ScriptConsole, path: Path) -> None:
    from harness.console.picture import Animation

    animation, last_frame = Animation(), 0
    for _ in run.stops():
        run.serve()
        frame = run.process.frame
        if frame > last_frame or not run.running:
            animation.add(console.screen, max(1, frame - last_frame) * FRAME / SECOND)
            last_frame = frame
    animation.save(path)
