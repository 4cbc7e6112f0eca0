"""The options that every command shares, and the run that they describe."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.binary.elf import Image
from harness.build.options import add_build_arguments, from_arguments
from harness.console import host_console
from harness.console.base import Console
from harness.errors import UsageError
from harness.explain.endings import crash_report
from harness.linux.process import Process
from harness.linux.settings import DEFAULT_DISK, VIRTUAL_ENVIRONMENT, host_environment
from harness.machine.memory import DEFAULT_LIMIT
from harness.programs import DEFAULT_SIZE, open_image, settings_for
from harness.running.run import Limits, Run

if TYPE_CHECKING:
    from harness.running.recording import Recording

FRAMES_AFTER_KEYS = 60


def _size(text: str) -> tuple[int, int]:
    columns, _, rows = text.lower().partition("x")
    if not (columns.isdecimal() and rows.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMNSxROWS, such as 80x24")
    return int(columns), int(rows)


def positive(kind: type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = float(text)
        if not 0 < value < float("inf") or kind(value) != value:
            whole = "whole " * (kind is int)
            raise argparse.ArgumentTypeError(f"{text!r} is not a {whole}number above 0")
        return kind(value)

    return number


def add_arguments(parser: argparse.ArgumentParser, rewinds: bool = False) -> None:
    """A command that `rewinds` goes without the options that assume one pass."""
    parser.usage = "%(prog)s [PROGRAM ...] [options] [-- ARGUMENT ...]"
    parser.add_argument(
        "program",
        nargs="*",
        metavar="PROGRAM",
        help="baremetal (the default), voxel, an executable, or .asm .s .S .c .o and .a files",
    )
    add_build_arguments(parser)
    add = parser.add_argument_group(
        "headless", "Any of these gives a terminal in memory, on a virtual clock."
    ).add_argument
    add("--size", type=_size, metavar="COLUMNSxROWS", help="default: 80x24")
    add("--keys", metavar="SCRIPT", help='one key a frame, such as "enter w*30 wait*5 space"')
    add(
        "--frames",
        type=positive(int),
        metavar="N",
        help="of 1/60 s; default: the keys, and 60 more",
    )
    add = parser.add_argument_group("what the program may do").add_argument
    add("--read", action="append", default=[], metavar="DIR", help="read here, besides this folder")
    add("--write", action="append", default=[], metavar="DIR", help="read and write here")
    add("--env", action="append", default=[], metavar="NAME[=VALUE]", help="see this variable")
    add(
        "--memory",
        type=positive(int),
        default=DEFAULT_LIMIT >> 20,
        metavar="MIB",
        help="default: %(default)s",
    )
    add("--cwd", metavar="DIR", help="run in this folder, in place of the current one")
    add(
        "--disk",
        type=positive(int),
        default=DEFAULT_DISK >> 20,
        metavar="MIB",
        help="how much its files may grow; default: %(default)s",
    )
    if rewinds:
        parser.set_defaults(timeout=None, instructions=None, record=None)
    else:
        add("--timeout", type=positive(float), metavar="SECONDS", help="stop it after this long")
        add("--instructions", type=positive(int), metavar="N", help="stop it after this many")
    faults = parser.add_argument_group("finding faults")
    add = faults.add_argument
    add("--replay", type=Path, metavar="FILE", help="repeat a recorded run")
    if not rewinds:
        add("--record", type=Path, metavar="FILE", help="save all that comes from outside")
    add = faults.add_mutually_exclusive_group().add_argument
    add("--strict", action="store_true", help="check every call and every access to memory")
    add(
        "--strict-memory",
        dest="strict",
        action="store_const",
        const="memory",
        help="the same, for code with a calling convention of its own",
    )


def _environment(wanted: list[str], headless: bool) -> dict[str, str]:
    environment = dict(VIRTUAL_ENVIRONMENT) if headless else host_environment()
    for item in wanted:
        name, given, value = item.partition("=")
        if not name:
            raise UsageError(f"--env {item}: the variable has no name")
        if not given and name not in os.environ:
            raise UsageError(f"--env {name}: that variable is not set; give {name}=VALUE")
        environment[name] = value if given else os.environ[name]
    return environment


def _headless(
    options: argparse.Namespace, recording: Recording | None
) -> tuple[Console, int | None]:
    from harness.console import keys
    from harness.console.virtual import ScriptConsole

    console = ScriptConsole(options.size or DEFAULT_SIZE, keep_output=False)
    console.script.extend(keys.parse(options.keys or ""))
    default = None if recording else len(console.script) + FRAMES_AFTER_KEYS
    return console, options.frames or default


def _open_recording(options: argparse.Namespace, stack: ExitStack) -> Recording:
    from harness.running.recording import Recording

    if options.record:
        raise UsageError("a replay cannot be recorded: copy the file instead")
    if options.keys or options.size or options.arguments or options.env:
        raise UsageError(
            "--replay takes its keys, size, arguments and environment from the recording"
        )
    return Recording(stack.enter_context(options.replay.open("rb")))


@contextmanager
def launch(
    options: argparse.Namespace,
    headless: bool = False,
    progress: bool = True,
    console: Console | None = None,
) -> Iterator[Run]:
    """Set up the run. On leaving, the host's terminal is put back, whatever has happened.

    A command that writes to the terminal during the run turns `progress` off. A `console`
    takes the place of the one that the options would choose.
    """

    def opener(names: Sequence[str], linker: str | None = None) -> Image:
        building = from_arguments(options)
        building = building._replace(linker=linker) if linker else building
        return open_image(names, building, readable=options.read + options.write)

    with ExitStack() as stack:
        recording = _open_recording(options, stack) if options.replay else None
        if recording:
            image = recording.open_program(options.program, opener)
            headless |= recording.headless
        else:
            image = opener(options.program or ["baremetal"])
        headless |= any(each is not None for each in (options.size, options.keys, options.frames))
        environment = _environment(options.env, headless)
        settings = settings_for(
            image,
            options.arguments,
            environment,
            options.read,
            options.write,
            options.memory << 20,
            cwd=options.cwd,
            disk=options.disk << 20,
        )
        frames = options.frames
        if console is None:
            console, frames = _headless(options, recording) if headless else (host_console(), None)
        stack.callback(console.close)
        process = Process(image, console, settings, recording.events() if recording else None)
        stack.callback(process.close)
        run = Run(process, Limits(frames, options.timeout, options.instructions))
        if recording:
            stack.enter_context(recording.replaying(run))
        if options.record:
            from harness.running.recorder import Recorder

            stack.enter_context(run.attach(Recorder(run, options.record)))
        if options.strict:
            from harness.observe.strict.strict import Strict

            run.attach(Strict(run, options.strict))
        if progress and sys.stderr and sys.stderr.isatty():
            from harness.running.progress import Progress

            stack.enter_context(run.attach(Progress(run, sys.stderr)))
        yield run


def conclude(run: Run) -> int:
    """Report a crash, if there was one, and give the program's status."""
    sys.stdout.flush()
    if crash := crash_report(run):
        print(f"harness: {crash}", file=sys.stderr)
    return run.process.system.status or 0
