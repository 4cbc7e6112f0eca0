"""`harness trace`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any, TextIO

from harness.binary.elf import Image
from harness.cli import launch, output
from harness.errors import Error, UsageError
from harness.explain.wording import CYAN, DIM, GREEN, Wording
from harness.machine.instruction import Instruction
from harness.observe.calltree import Call, calls
from harness.observe.handlers import signal_name
from harness.observe.log import Layout
from harness.observe.routines import Routines
from harness.observe.steps import Delivery, Step, Stepper, Stretch
from harness.observe.strace import Delivered, Syscall, syscalls
from harness.observe.trace import Window, trace
from harness.running.observer import Observer, Stop
from harness.running.run import Run

MAX_INDENT = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    parser.add_argument("--routine", metavar="NAME", help="only this, and what it calls")
    parser.add_argument("--no-callees", action="store_true", help="not what it calls")
    parser.add_argument("--library", action="store_true", help="also inside the C library")
    parser.add_argument("--json", action="store_true", help="as JSON Lines")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--writes", metavar="VARIABLE", help="only the instructions that write to it")
    view("--calls", action="store_true", help="the call tree, with arguments and results")
    view("--syscalls", action="store_true", help="the system calls, as strace shows them")


def main(options: argparse.Namespace) -> int:
    if options.no_callees and (options.calls or not options.routine):
        raise UsageError("--no-callees narrows --routine, in a trace of instructions")
    if options.syscalls and options.routine:
        raise UsageError("--syscalls cannot be narrowed to a routine")
    with ExitStack() as stack:
        stdout = stack.enter_context(output.own_stdout(options))
        run = stack.enter_context(
            launch.launch(
                options, output.needs_own_screen(options), progress=not (stdout and stdout.isatty())
            )
        )
        lines = _lines(run, options, Wording(run.image, output.wants_colour(stdout)))
        file = stdout or stack.enter_context(output.create(options.output, options))
        output.skip_frames(run, options.from_frame)
        stack.enter_context(run.attach(_Flusher(file)))
        line = None
        for line in lines:
            file.write(line + "\n")
    if line is None:
        print(f"harness: {_absence(options)}", file=sys.stderr)
    return launch.conclude(run)


class _Flusher(Observer):
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def on_stop(self, stop: Stop) -> None:
        """The program may now print, or wait for ever."""
        self._file.flush()


def _absence(options: argparse.Namespace) -> str:
    """Why the trace is empty."""
    if options.writes:
        what = f"nothing wrote to {options.writes}"
        what += f" in {options.routine}" if options.routine else ""
    elif options.routine:
        what = f"{options.routine} was not entered"
    else:
        what = "there was nothing to show"
    return f"{what} from frame {options.from_frame} on" if options.from_frame else what


def _lines(run: Run, options: argparse.Namespace, wording: Wording) -> Iterable[str]:
    image = run.image
    if options.syscalls:
        return (_syscall_json(image, c) if options.json else str(c) for c in syscalls(run))
    if options.calls:
        tree = calls(run, options.routine, options.library)
        return (_call_json(image, c) for c in tree) if options.json else _tree(image, tree, wording)
    if not (options.routine or options.writes or options.json):
        return _WholeTrace(run, wording, options.library).lines()
    window = Window(options.routine, not options.no_callees, options.writes, options.library)
    steps = trace(run, window)
    if options.json:
        return _steps_json(image, steps, wording)
    return _steps(steps, wording, not run.process.console.real_time)


class _WholeTrace:
    """Writes lines straight from the log, many at a time, with no `Step` for each."""

    def __init__(self, run: Run, wording: Wording, library: bool) -> None:
        self._run, self._wording = run, wording
        self._stepper = Stepper(run.process, library)
        self._routines = Routines(run.image, run.machine.memory)
        self._writers: list[Any] = []
        self._frame = 0

    def lines(self) -> Iterator[str]:
        self._stepper.attach()
        try:
            for _ in self._run.stops():
                yield from self._take()
        except Error:
            self._stepper.close()
            yield from self._take()
            raise
        self._stepper.close()
        yield from self._take()

    def _take(self) -> Iterator[str]:
        wording = self._wording
        for item in self._stepper.take_raw():
            if isinstance(item, Delivery):
                yield wording.delivery(item)
            elif not isinstance(item, Stretch):
                yield wording.step(item)
            else:
                if item.frame != self._frame and not self._run.process.console.real_time:
                    self._frame = item.frame
                    yield wording.paint(DIM, f"-- frame {item.frame}")
                lines = self._stepper.convert(item.records, self._writers, self._writer)
                if text := "\n".join(filter(None, lines)):
                    yield text

    def _writer(self, layout: Layout) -> Callable[..., str]:
        """Where the C library hands back to the program, a line gives its result."""
        if not layout.is_resumption:
            return self._wording.line_writer(layout)
        call, image = self._routines.call_before(layout.instruction.address), self._run.image
        slot = call.memory.displacement if call and call.memory else 0
        name = image.library_name(call.target or slot) if call else None
        if not name:
            return lambda *_values: ""
        rax, wording = layout.fields.index("new_rax"), self._wording
        return lambda *values: wording.paint(
            DIM, f"-- {name} returns rax={wording.value(values[rax])}"
        )


def _steps(steps: Iterator[Step], wording: Wording, mark_frames: bool) -> Iterator[str]:
    frame = 0
    for step in steps:
        if mark_frames and step.frame != frame:
            frame = step.frame
            yield wording.paint(DIM, f"-- frame {frame}")
        yield wording.step(step)


def _tree(image: Image, tree: Iterator[Call], wording: Wording) -> Iterator[str]:
    """A call that makes none has its result on the same line."""
    held = ""
    try:
        for call in tree:
            indent = (
                "  " * call.depth if call.depth < MAX_INDENT else f"{call.depth:<{2 * MAX_INDENT}}"
            )
            name = wording.paint(CYAN, wording.label(call.entry))
            if call.returns:
                result = wording.value(call.values["rax"]) if call.values else "(no return)"
                result = wording.paint(GREEN, result)
                line, held = f"{held or indent + name} -> {result}", ""
            else:
                values = ", ".join(
                    f"{r}={wording.value(value)}" for r, value in call.values.items()
                )
                line, held = held, f"{indent}{name}({values})"
            if line:
                yield line
    except Exception:
        yield from [held] * bool(held)
        raise
    yield from [held] * bool(held)


def _place(image: Image, address: int) -> dict[str, object]:
    line = image.lines.at(address)
    file, number = (str(line.path), line.number) if line else (None, None)
    place = {
        "address": address,
        "symbol": image.symbols.name(address),
        "file": file,
        "line": number,
    }
    if macro := image.lines.macro_at(address):
        return {**place, "macro": {"file": str(macro.path), "line": macro.number}}
    return {**place}


def _steps_json(image: Image, steps: Iterator[Step], wording: Wording) -> Iterator[str]:
    @cache
    def head(instruction: Instruction) -> str:
        text = {"instruction": wording.disassembly(instruction)}
        return json.dumps(_place(image, instruction.address) | text).removesuffix("}")

    for instruction, frame, _, changes, accesses, delivery in steps:
        registers = ", ".join([f'"{name}": {value}' for name, value in changes.items()])
        memory = ", ".join(
            [
                f'{{"access": "{"write" if writes else "read"}", "address": {address}, '
                f'"size": {size}, "value": {value}}}'
                for writes, address, size, value in accesses
            ]
        )
        rest = f'"frame": {frame}, "registers": {{{registers}}}, "memory": [{memory}]'
        if delivery:
            signal = {"name": signal_name(delivery.signal), "registers": delivery.changes}
            rest += f', "signal": {json.dumps(signal)}'
        yield f"{head(instruction)}, {rest}}}"


def _call_json(image: Image, call: Call) -> str:
    event = {"event": "return" if call.returns else "call", "depth": call.depth}
    return json.dumps(
        event | _place(image, call.entry) | {"frame": call.frame, "registers": call.values}
    )


def _syscall_json(image: Image, call: Syscall | Delivered) -> str:
    return json.dumps(_place(image, call.address) | call._asdict())
