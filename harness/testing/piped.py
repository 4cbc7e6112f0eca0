"""`harness.run`: a whole program, run to its end with pipes for its standard streams."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

from harness.binary.elf import Image
from harness.errors import Error
from harness.explain.endings import crash_report
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.running.run import Limits, Run
from harness.testing.capture import MAX_ENDLESS_WAITS, CapturedPipes
from harness.testing.options import RUN_SECONDS, Options
from harness.testing.session import attach_observers
from harness.testing.values import as_input


class Outcome(NamedTuple):
    """What `harness.run` gives back. The status is 128 + n if signal n ended the program."""

    status: int
    stdout: bytes
    stderr: bytes


def run_piped(image: Image, settings: Settings, stdin: bytes | str, options: Options) -> Outcome:
    """Run a program to its end. An error that this raises holds what had been printed."""
    console = CapturedPipes()
    console.input += as_input(stdin)
    console.max_output = options.max_output
    console.waits_left = MAX_ENDLESS_WAITS if options.instructions else None
    with closing(Process(image, console, settings)) as process:
        limits = Limits(seconds=options.seconds(RUN_SECONDS), instructions=options.instructions)
        run = Run(process, limits)
        console.limit_reached = run.limit_reached
        attach_observers(run, options.strict)
        try:
            run.finish()
            if crash := crash_report(run):
                raise crash
        except Error as error:
            error.stdout, error.stderr = console.take()
            raise
    return Outcome(process.system.status or 0, *console.take())
