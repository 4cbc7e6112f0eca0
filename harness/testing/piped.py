"""A whole program, run to its end between pipes."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

from harness.binary.elf import Image
from harness.console.base import STDERR, STDOUT
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.observe.strict.rules import Strictness
from harness.running.runner import Limits, Runner
from harness.testing.arguments import as_input
from harness.testing.session import watch


class Outcome(NamedTuple):
    """What `harness.run` gives back. The status is 128 + n if signal n ended the program."""

    status: int
    stdout: bytes
    stderr: bytes


def run_piped(
    image: Image, settings: Settings, stdin: bytes | str, strict: Strictness, timeout: float
) -> Outcome:
    console = VirtualConsole()
    console.input += as_input(stdin)
    with closing(Process(image, console, settings)) as process:
        runner = Runner(process, Limits(seconds=timeout))
        watch(process, strict)
        runner.run()
        if crash := runner.crash():
            raise crash
    written = console.written
    return Outcome(process.system.status or 0, bytes(written[STDOUT]), bytes(written[STDERR]))
