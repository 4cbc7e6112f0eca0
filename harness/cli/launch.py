"""The options that the commands share, and setting up the run that they describe."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from harness.binary.elf import Image
from harness.build.options import add_build_arguments, default_build_arguments, from_arguments
from harness.console import host_console
from harness.console.base import Console
from harness.errors import Error, UsageError
from harness.explain.endings import crash_report
from harness.linux.process import Process
from harness.linux.settings import DEFAULT_DISK, VIRTUAL_ENVIRONMENT, host_environment
from harness.machine.memory import DEFAULT_LIMIT
from harness.machine.registers import RIP, RSP
from harness.programs import DEFAULT_SIZE, open_image, settings_for
from harness.running.run import Limits, Run, place_of_rip

if TYPE_CHECKING:
    import argparse

    from harness.running.recording import Recording

FRAMES_AFTER_KEYS = 60
MIB = 1 << 20


def default_options() -> dict[str, object]:
    """The value that each option of `add_arguments` has when it is not given."""
    return {
        **default_build_arguments(),
        **dict.fromkeys(("size", "keys", "frames", "cwd", "timeout", "instructions")),
        **dict.fromkeys(("replay", "record")),
        "read": [],
        "write": [],
        "env": [],
        "memory": DEFAULT_LIMIT // MIB,
        "disk": DEFAULT_DISK // MIB,
        "strict": False,
    }


def add_arguments(parser: argparse.ArgumentParser, rewinds: bool = False) -> None:
    """A command that `rewinds` has no --timeout, --instructions or --record."""
    from harness.cli.values import path, positive_integer, positive_number, terminal_size

    parser.usage = "%(prog)s [PROGRAM ...] [options] [-- ARGUMENT ...]"
    parser.set_defaults(**default_options())
    parser.add_argument(
        "program",
        nargs="*",
        metavar="PROGRAM",
        help="baremetal (the default), voxel, an executable, or .asm .s .S .c .o and .a files",
    )
    add_build_arguments(parser)

    add = parser.add_argument_group(
        "headless", "Any of these runs the program on a terminal in memory, with a virtual clock."
    ).add_argument
    add("--size", type=terminal_size, metavar="COLUMNSxROWS", help="its size; default: 80x24")
    add("--keys", metavar="SCRIPT", help='type one key a frame, as in "enter w*30 wait*5 space"')
    add(
        "--frames",
        type=positive_integer,
        metavar="N",
        help="stop after N frames of 1/60 s; default: 60 frames after the last key",
    )

    add = parser.add_argument_group("what the program may do").add_argument
    add("--read", action="append", metavar="DIR", help="let it read here, besides this folder")
    add("--write", action="append", metavar="DIR", help="let it read and write here")
    add("--env", action="append", metavar="NAME[=VALUE]", help="give it this environment variable")
    add("--cwd", metavar="DIR", help="run it in this folder, in place of the current one")
    add(
        "--memory",
        type=positive_integer,
        metavar="MIB",
        help="how much memory it may map; default: %(default)s",
    )
    add(
        "--disk",
        type=positive_integer,
        metavar="MIB",
        help="how much its files may grow; default: %(default)s",
    )
    if not rewinds:
        add("--timeout", type=positive_number, metavar="SECONDS", help="stop it after this long")
        add("--instructions", type=positive_integer, metavar="N", help="stop it after this many")

    bugs = parser.add_argument_group("finding bugs")
    add = bugs.add_argument
    if not rewinds:
        add("--record", type=path, metavar="FILE", help="save the run, so that it can be replayed")
    add("--replay", type=path, metavar="FILE", help="repeat a recorded run exactly")
    add = bugs.add_mutually_exclusive_group().add_argument
    add("--strict", action="store_true", help="check every call and every access to memory")
    add(
        "--strict-memory",
        dest="strict",
        action="store_const",
        const="memory",
        help="check only memory, for code with a calling convention of its own",
    )


def _environment(env_options: list[str], headless: bool) -> dict[str, str]:
    environment = dict(VIRTUAL_ENVIRONMENT) if headless else host_environment()
    for item in env_options:
        name, has_value, value = item.partition("=")
        if not name:
            raise UsageError(f"--env {item}: the variable has no name")
        if not has_value and name not in os.environ:
            raise UsageError(f"--env {name}: that variable is not set; give {name}=VALUE")
        environment[name] = value if has_value else os.environ[name]
    return environment


def _headless_console(options: argparse.Namespace) -> tuple[Console, int]:
    """A terminal in memory, and how many frames its key script lasts."""
    from harness.console import keys
    from harness.console.virtual import ScriptConsole

    console = ScriptConsole(options.size or DEFAULT_SIZE, keep_output=False)
    console.script.extend(keys.parse(options.keys or ""))
    return console, len(console.script)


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

    `headless` makes the run headless even if no option does. A command that writes to the terminal
    during the run turns `progress` off. A `console` replaces the one that the options would choose.
    """

    def open_program(names: Sequence[str], linker: str | None = None) -> Image:
        build_options = from_arguments(options)._replace(linker=linker)
        return open_image(names, build_options, readable=options.read + options.write)

    with ExitStack() as stack:
        recording = _open_recording(options, stack) if options.replay else None
        if recording:
            image = recording.open_program(options.program, open_program)
            headless |= recording.headless
        else:
            image = open_program(options.program or ["baremetal"])
        headless |= any(each is not None for each in (options.size, options.keys, options.frames))
        settings = settings_for(
            image,
            options.arguments,
            _environment(options.env, headless),
            options.read,
            options.write,
            options.memory * MIB,
            cwd=options.cwd,
            disk=options.disk * MIB,
        )
        frames = options.frames
        if console is None and headless:
            console, script_frames = _headless_console(options)
            if frames is None and not recording:
                frames = script_frames + FRAMES_AFTER_KEYS
        console = console or host_console()
        stack.enter_context(_new_line_after_error(console))
        stack.callback(console.close)
        process = Process(image, console, settings, recording.events() if recording else None)
        stack.callback(process.close)
        run = Run(process, Limits(frames, options.timeout, options.instructions))
        run.describe_place = _describe_place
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


def _describe_place(run: Run) -> str:
    """Where a run is, for a limit's message. Inside the C library, that is the user's own call."""
    image, registers = run.image, run.machine.registers
    if image.is_library(registers[RIP]):
        from harness.explain.backtrace import backtrace

        for call in backtrace(image, run.machine.memory, registers[RIP], registers[RSP]):
            if not image.is_library(call.site):
                callee = image.library_name(call.entry or 0) or "the C library"
                return f"in the call to {callee} at {image.place(call.site)}"
    return place_of_rip(run)


@contextmanager
def _new_line_after_error(console: Console) -> Iterator[None]:
    try:
        yield
    except Error:
        _start_new_line(console)
        raise


def _start_new_line(console: Console) -> None:
    """Keep a message from the harness off a line that the program has left unfinished."""
    if console.is_mid_line() and sys.stderr and sys.stderr.isatty():
        print(file=sys.stderr)


def conclude(run: Run) -> int:
    """Report a crash, if there was one, and return the program's exit status."""
    sys.stdout.flush()
    if crash := crash_report(run):
        _start_new_line(run.process.console)
        print(f"harness: {crash}", file=sys.stderr)
    return run.process.system.status or 0
