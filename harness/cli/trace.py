"""`harness trace`: show each instruction, call or system call of a run."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TextIO

from harness.cli import launch, output, trace_json
from harness.errors import Error, UsageError
from harness.explain.wording import CYAN, DIM, GREEN, Wording
from harness.observe.calltree import Call, calls
from harness.observe.log import Layout
from harness.observe.routines import Routines
from harness.observe.steps import Delivery, Step, Stepper, Stretch
from harness.observe.strace import syscalls
from harness.observe.trace import Window, trace
from harness.running.observer import Observer, Stop
from harness.running.run import Run

MAX_INDENT = 40  # Deeper calls show their depth as a number.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    parser.add_argument("--routine", metavar="NAME", help="show only this routine and its callees")
    parser.add_argument(
        "--no-callees", action="store_true", help="with --routine, leave out its callees"
    )
    parser.add_argument("--library", action="store_true", help="show the C library's code too")
    parser.add_argument("--json", action="store_true", help="write JSON Lines")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--writes", metavar="VARIABLE", help="show only the instructions that write to it")
    view("--calls", action="store_true", help="show the call tree, with arguments and results")
    view("--syscalls", action="store_true", help="show the system calls, as strace does")


def main(options: argparse.Namespace) -> int:
    if options.no_callees and (options.calls or not options.routine):
        raise UsageError("--no-callees narrows --routine, in a trace of instructions")
    if options.syscalls and options.routine:
        raise UsageError("--syscalls cannot be narrowed to a routine")
    with ExitStack() as stack:
        stdout = stack.enter_context(output.own_stdout(options))
        headless = output.needs_own_screen(options)
        uses_terminal = stdout is not None and stdout.isatty()
        run = stack.enter_context(launch.launch(options, headless, progress=not uses_terminal))
        lines = _lines(run, options, Wording(run.image, output.wants_colour(stdout)))
        file = stdout or stack.enter_context(output.create(options.output, options))
        output.skip_frames(run, options.from_frame)
        stack.enter_context(run.attach(_Flusher(file)))
        line = None
        for line in lines:
            file.write(line + "\n")
    if line is None:
        print(f"harness: {_why_empty(options)}", file=sys.stderr)
    return launch.conclude(run)


class _Flusher(Observer):
    """Flushes the trace at each stop, as the program may then print, or wait for ever."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def on_stop(self, stop: Stop) -> None:
        self._file.flush()


def _why_empty(options: argparse.Namespace) -> str:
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
        if options.json:
            return (trace_json.syscall_record(image, call) for call in syscalls(run))
        return map(str, syscalls(run))
    if options.calls:
        tree = calls(run, options.routine, options.library)
        if options.json:
            return (trace_json.call_record(image, call) for call in tree)
        return _call_tree(tree, wording)
    if not (options.routine or options.writes or options.json):
        return _WholeTrace(run, wording, options.library).lines()
    window = Window(options.routine, not options.no_callees, options.writes, options.library)
    steps = trace(run, window)
    if options.json:
        return trace_json.step_records(image, steps, wording)
    return _step_lines(steps, wording, mark_frames=not run.process.console.real_time)


class _WholeTrace:
    """A trace of every instruction. For speed, it formats the log directly, and makes no `Step`."""

    def __init__(self, run: Run, wording: Wording, library: bool) -> None:
        self._run, self._wording = run, wording
        self._stepper = Stepper(run.process, library)
        self._routines = Routines(run.image, run.machine.memory)
        self._line_writers: list[Any] = []  # one for each `Layout` of the log
        self._frame = 0

    def lines(self) -> Iterator[str]:
        self._stepper.attach()
        try:
            for _ in self._run.stops():
                yield from self._take_lines()
        except Error:
            self._stepper.close()
            yield from self._take_lines()
            raise
        self._stepper.close()
        yield from self._take_lines()

    def _take_lines(self) -> Iterator[str]:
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
                lines = self._stepper.convert(item.records, self._line_writers, self._line_writer)
                if text := "\n".join(filter(None, lines)):
                    yield text

    def _line_writer(self, layout: Layout) -> Callable[..., str]:
        """The function that formats one kind of record.

        The record made where the C library returns to the user's code shows the call's result.
        """
        if not layout.is_resumption:
            return self._wording.line_writer(layout)
        name = self._library_routine_called_before(layout.instruction.address)
        if not name:
            return lambda *_values: ""
        rax_index, wording = layout.fields.index("new_rax"), self._wording
        return lambda *values: wording.paint(
            DIM, f"-- {name} returns rax={wording.value(values[rax_index])}"
        )

    def _library_routine_called_before(self, return_address: int) -> str | None:
        call = self._routines.call_before(return_address)
        if call is None:
            return None
        slot = call.memory.displacement if call.memory else 0  # of a call through the GOT
        return self._run.image.library_name(call.target or slot)


def _step_lines(steps: Iterator[Step], wording: Wording, mark_frames: bool) -> Iterator[str]:
    frame = 0
    for step in steps:
        if mark_frames and step.frame != frame:
            frame = step.frame
            yield wording.paint(DIM, f"-- frame {frame}")
        yield wording.step(step)


def _call_tree(calls: Iterator[Call], wording: Wording) -> Iterator[str]:
    """A call's line is held back, so that if it calls nothing its result can go on that line."""
    held_line = ""
    try:
        for call in calls:
            if call.depth < MAX_INDENT:
                indent = "  " * call.depth
            else:
                indent = str(call.depth).ljust(2 * MAX_INDENT)
            name = wording.paint(CYAN, wording.label(call.entry))
            if call.returns:
                result = wording.value(call.values["rax"]) if call.values else "(no return)"
                line = f"{held_line or indent + name} -> {wording.paint(GREEN, result)}"
                held_line = ""
            else:
                arguments = ", ".join(
                    f"{register}={wording.value(value)}" for register, value in call.values.items()
                )
                line, held_line = held_line, f"{indent}{name}({arguments})"
            if line:
                yield line
    except Exception:  # The call in which the run failed must be shown too.
        if held_line:
            yield held_line
        raise
    if held_line:
        yield held_line
